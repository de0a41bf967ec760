"""Whole commands: their time and peak memory."""

from benchmarks.harness import MBERT, SCRATCH, command, header, row


def main() -> None:
    bundle, report = SCRATCH / "pos.h5", SCRATCH / "report"
    header("Command", "Seconds", "Peak GB")
    row("`wazn build pos`, mBERT", *command("wazn", "build", "pos", "--model", MBERT, "-o", bundle))
    row("`audit run` on it", *command("audit", "run", bundle, "-o", report))
    row(
        "`audit claims geometry-pilot`",
        *command("audit", "claims", "geometry-pilot", "-o", SCRATCH / "c"),
    )
    header("Command", "Seconds", "Peak GB", "Peer", "Its seconds", "Times as long")
    command("wazn", "pack", bundle, report, "-o", deposit := SCRATCH / "deposit")
    every_file = ("`sha256sum`", ("sha256sum", *deposit.iterdir()))
    h5py = ('`python -c "import h5py"`', ("python", "-c", "import h5py"))
    for title, ours, (name, peer) in [
        ("`wazn --help`", ("wazn", "--help"), h5py),
        ("`audit --help`", ("audit", "--help"), h5py),
        ("`wazn info`", ("wazn", "info", bundle), h5py),
        ("`audit verify` on a report", ("audit", "verify", report), h5py),
        (
            "`audit verify` on a bundle",
            ("audit", "verify", bundle),
            ("`sha256sum`", ("sha256sum", bundle)),
        ),
        ("`audit verify` on a deposit", ("audit", "verify", deposit), every_file),
    ]:
        (own, peak), (theirs, _) = (min(command(*one) for _ in range(5)) for one in (ours, peer))
        row(title, own, peak, name, theirs, own / theirs)


if __name__ == "__main__":
    main()
