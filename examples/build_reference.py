"""Build a reference from sorted cells, choose a marker panel, and see what the panel costs."""

from pathlib import Path

import hylord_dist

# A type with several donors would list several files.
donors = {path.name.split(".")[0]: [path] for path in sorted(Path("sorted").iterdir())}
hylord_dist.build_reference(donors, "brain.zarr")

panel = hylord_dist.markers("brain.zarr", top=500)
print(panel.contrast.to_pandas().value_counts())

for name, sites in (("every site", None), ("the panel", panel)):
    result = hylord_dist.deconvolve("samples", "brain.zarr", cpg_list=sites)
    print(f"Mean interval width with {name}: {(result.upper - result.lower).mean():.3f}")
