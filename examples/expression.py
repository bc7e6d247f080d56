"""Find cell types and their profiles from gene expression alone."""

import hylord_dist

result = hylord_dist.complete("expression.tsv", cell_types=5)
print(hylord_dist.to_pandas(result).round(3))
print(result.profile.to_pandas().head().round(1))
hylord_dist.write_report(result, "expression.html", force=True)
