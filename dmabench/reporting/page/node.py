"""The page's sections on a node: whether it is fit, and the matrices of its links."""

from collections.abc import Iterator

from dmabench.reporting.acceptance import caveats_of, node_text, reasons_of, step_rows
from dmabench.reporting.connections import connection_lines
from dmabench.reporting.matrix import Matrix, figure_text, matrices
from dmabench.reporting.page.blocks import Badge, Block, Card, Facts, Gallery, Table, Text, Tone
from dmabench.reporting.page.inputs import Inputs
from dmabench.reporting.page.wording import heading, verdict_badge
from dmabench.results import Report, Result
from dmabench.results.fitness import Fitness

_MAX_COLUMNS_SIDE_BY_SIDE = 3
_TONES: dict[Fitness, Tone] = {
    Fitness.FIT: "good",
    Fitness.UNFIT: "bad",
    Fitness.UNFINISHED: "warning",
}


def fitness_badge(report: Report) -> Badge:
    return Badge(report.fitness(), _TONES[report.fitness()])


def acceptance(inputs: Inputs) -> Iterator[Block]:
    for number, run in enumerate((*inputs.runs, *inputs.failed_ranks)):
        if (report := run.report).is_acceptance:
            steps = [
                (name, verdict_badge(report, one), text) for name, one, text in step_rows(report)
            ]
            blocks = [
                *(Text(reason, "bad") for reason in reasons_of(report)),
                Table(("step", "verdict", "cases"), steps),
                *(Text(caveat, "warning") for caveat in caveats_of(report)),
            ]
            title = f"{(report.environment.started or '')[:10]} {node_text(report)}"
            folded = number > 0 and report.fitness() is Fitness.FIT
            yield Card(title, blocks, fitness_badge(report), folded)


def links(inputs: Inputs) -> Iterator[Block]:
    for number, run in enumerate((*inputs.runs, *inputs.failed_ranks)):
        report = run.report
        if own := matrices(report.results):
            blocks: list[Block] = [_matrix_card(report, matrix) for matrix in own]
            if max(len(matrix.columns) for matrix in own) <= _MAX_COLUMNS_SIDE_BY_SIDE:
                blocks = [Gallery(blocks, wide=True)]
            gpus = enumerate(report.environment.devices or ())
            if rows := [(f"device {k}", "; ".join(connection_lines(gpu))) for k, gpu in gpus]:
                blocks.insert(0, Card("How the GPUs are connected", [Facts(rows)], folded=True))
            yield Card(heading(run), blocks, folded=number > 0 and report.exit_status() != 1)


def _matrix_card(report: Report, matrix: Matrix) -> Card:
    rows = [
        [row, *(_cell(report, matrix.shown(row, column)) for column in matrix.columns)]
        for row in matrix.rows
    ]
    table = Table(("", *(f">{column}" for column in matrix.columns)), rows)
    return Card(matrix.title, [table, *(Text(remark, "quiet") for remark in matrix.remarks())])


def _cell(report: Report, result: Result | None) -> str | Badge:
    if not result:
        return ""
    if not (result.timing and result.bytes):
        return verdict_badge(report, result)
    text = figure_text(result)
    return Badge(f"{text} slow", "bad", result.explanation()[0]) if result.failed else text
