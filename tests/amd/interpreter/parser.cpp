// Turns the disassembler's text, such as "v_add_u32_e32 v0, 4, v1", into an Instruction.
#include <algorithm>
#include <bit>
#include <cstdio>
#include <sstream>

#include "instruction.h"

namespace emulator {
namespace {

const Opcodes& known_opcodes() {
  static const Opcodes& opcodes = *[] {
    auto* all = new Opcodes;
    add_scalar_opcodes(*all);
    add_vector_opcodes(*all);
    add_memory_opcodes(*all);
    return all;
  }();
  return opcodes;
}

bool strip(std::string& word, std::string_view prefix, std::string_view suffix) {
  const size_t both = prefix.size() + suffix.size();
  if (word.size() <= both || !word.starts_with(prefix) || !word.ends_with(suffix)) return false;
  word = word.substr(prefix.size(), word.size() - both);
  return true;
}

bool parse_register(const std::string& word, Operand& operand) {
  struct Named {
    const char* name;
    int first;
  };
  for (auto [name, first] : {Named{"vcc", kVcc}, {"exec", kExec}, {"flat_scratch", kFlatScratch}}) {
    const std::string pair = name;
    if (word != pair && word != pair + "_lo" && word != pair + "_hi") continue;
    operand.kind = Operand::Kind::kScalar;
    operand.first = first + word.ends_with("_hi");
    operand.words = word == pair ? 2 : 1;
    return true;
  }
  int first = kM0, last = kM0;
  if (word != "m0") {
    if (word[0] != 's' && word[0] != 'v') return false;
    if (std::sscanf(&word[1], "%d", &first) == 1) {
      last = first;
    } else if (std::sscanf(&word[1], "[%d:%d]", &first, &last) != 2) {
      return false;
    }
  }
  operand.kind = word[0] == 'v' ? Operand::Kind::kVector : Operand::Kind::kScalar;
  operand.first = first;
  operand.words = last - first + 1;
  return true;
}

bool parse_constant(const std::string& word, Operand& operand) {
  operand.kind = Operand::Kind::kConstant;
  if (word == "src_shared_base" || word == "src_private_base") {
    operand.wide_constant = word == "src_shared_base" ? kLdsAperture : kScratchAperture;
    return true;
  }
  char* end;
  if (word.find('.') == std::string::npos) {
    operand.wide_constant = std::strtoull(word.c_str(), &end, 0);
    operand.constant = operand.wide_constant;
  } else {
    const double real = std::strtod(word.c_str(), &end);
    operand.wide_constant = std::bit_cast<u64>(real);
    operand.constant = std::bit_cast<u32>(static_cast<float>(real));
  }
  return *end == '\0';
}

bool parse_operand(std::string word, Operand& operand) {
  if (word == "off") return true;
  operand.sign_extends = strip(word, "sext(", ")");
  operand.negated = !std::isdigit(word[1]) && strip(word, "-", "");
  operand.absolute = strip(word, "|", "|");
  operand.is_modified = operand.sign_extends || operand.negated || operand.absolute;
  return parse_register(word, operand) || parse_constant(word, operand);
}

bool parse_field(const std::string& selector, Operand& operand) {
  if (selector == "DWORD") return true;
  operand.field_bits = selector.starts_with("BYTE_") ? 8 : 16;
  operand.field_shift = operand.field_bits * (selector.back() - '0');
  return operand.is_modified = true;
}

// Takes a word such as "offset:16", which follows the operands.
bool parse_modifier(const std::string& word, Instruction& instruction) {
  const size_t colon = word.find(':');
  const std::string key = word.substr(0, colon), value = word.substr(colon + 1);
  Operand* const operands = instruction.operands;
  // These choose how caches are used, and there are none.
  for (const char* hint : {"sc0", "sc1", "nt", "glc", "slc"}) {
    if (word == hint) return true;
  }
  if (word == "offen") return true;  // says only that the address operand is not "off"
  if (key == "offset" || key == "offset0" || key == "offset1") {
    (key == "offset"    ? instruction.offset
     : key == "offset0" ? instruction.offset0
                        : instruction.offset1) = std::strtol(value.c_str(), nullptr, 0);
    return true;
  }
  if (key == "op_sel" && instruction.text.starts_with("v_pk_mov_b32")) {
    instruction.op_sel = (value[1] == '1') | (value[3] == '1') << 1;
    return true;
  }
  if (key == "dst_sel") return parse_field(value, operands[0]);
  if (key == "dst_unused") {
    operands[0].keeps_other_bits = value == "UNUSED_PRESERVE";
    return value != "UNUSED_SEXT";
  }
  if (key == "src0_sel" || key == "src1_sel") {
    const bool has_carry_out = instruction.text.find("_co_") != std::string::npos;
    return parse_field(value, operands[1 + has_carry_out + (key == "src1_sel")]);
  }
  return false;
}

}  // namespace

Instruction parse_instruction(const std::string& text, u32 size_bytes) {
  Instruction instruction;
  instruction.text = text;
  instruction.size_bytes = size_bytes;
  std::istringstream words(text);
  std::string mnemonic;
  words >> mnemonic;
  for (const char* encoding : {"_e32", "_e64", "_sdwa"}) strip(mnemonic, "", encoding);
  const auto opcode = known_opcodes().find(mnemonic);
  if (opcode == known_opcodes().end()) stop("unknown instruction: " + text);
  instruction.run = opcode->second.run;
  instruction.variant = opcode->second.variant;
  log_once("instruction " + mnemonic);
  if (mnemonic == "s_waitcnt") return instruction;  // its counters are not modelled

  for (std::string word; words >> word;) {
    if (word.ends_with(',')) word.pop_back();
    if (parse_modifier(word, instruction)) continue;
    Operand operand;
    if (!parse_operand(word, operand)) stop("unknown operand " + word + " in: " + text);
    instruction.operands[instruction.operand_count++] = operand;
  }
  return instruction;
}

// For the test that every opcode has a test.
extern "C" [[gnu::visibility("default")]] const char* emulator_mnemonics() {
  static std::string all;
  if (all.empty()) {
    for (const auto& [mnemonic, opcode] : known_opcodes()) all += mnemonic + ' ';
  }
  return all.c_str();
}

}  // namespace emulator
