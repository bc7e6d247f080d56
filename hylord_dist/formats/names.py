"""The choices of `--layout` and `--scale`, in a module that costs nothing to import."""

LAYOUT_NAMES = (
    "modkit",
    "modbam2bed",
    "encode",
    "pb-cpg-tools",
    "bismark-cov",
    "bismark-cov-zero",
    "bismark-cov-merged",
    "bismark-report",
    "bismark-report-zero",
    "methyldackel",
    "bedgraph",
    "methylkit",
    "nanopolish",
    "biscuit",
    "hylord",
    "sites",
    "regions",
    "matrix",
)
CPG_LIST = "cpg-list"

SCALES = ("fraction", "percent", "log2", "linear")
