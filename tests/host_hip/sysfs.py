"""The files that a kernel would show for the runtime's devices, to give as DMABENCH_SYSFS."""

# 1 GB/s, on which a small pattern lasts long enough to be judged.
HEALTHY = {
    "current_link_width": 4,
    "max_link_width": 4,
    "current_link_speed": "2.5 GT/s PCIe",
    "max_link_speed": "2.5 GT/s PCIe",
}


def make_sysfs(root, devices, bridges=None, cards=None):
    """Each card is behind a bridge. `bridges` and `cards` change files, by device number."""
    (root / "bus/pci/devices").mkdir(parents=True)
    for number in range(devices):
        bridge = root / f"devices/pci{number}/bridge"
        card = bridge / f"ffff:{number:02x}:00.0"
        card.mkdir(parents=True)
        own = {"vbios_version": "113-TEST", "pcie_replay_count": 3, "numa_node": -1}
        own |= {"xgmi_num_links": " ".join("00" if k == number else "01" for k in range(devices))}
        for folder, files, changes in ((bridge, HEALTHY, bridges), (card, HEALTHY | own, cards)):
            for name, value in (files | (changes or {}).get(number, {})).items():
                (folder / name).write_text(f"{value}\n")
        (root / "bus/pci/devices" / card.name).symlink_to(card)
    return root
