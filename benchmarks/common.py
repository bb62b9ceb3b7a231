"""The processes that the benchmarks cover, and Markdown table output."""

PROCESSES = ("gharbi1996", "gf180mcu", "sky130")


def print_header(*names):
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*values):
    print("| " + " | ".join(map(str, values)) + " |", flush=True)
