"""Take in what is new and solve only that. It is safe to kill, and to run again."""

import logging

import hylord_dist

logging.basicConfig(level=logging.INFO, format="%(message)s")

# Each of these could be an s3:// URL.
INCOMING, REFERENCE = "samples", "output/reference.zarr"
COHORT, RESULT = "nightly_cohort.zarr", "nightly_result.zarr"

try:
    hylord_dist.ingest(INCOMING, COHORT, sites=REFERENCE)
except (hylord_dist.SamplesFailedError, hylord_dist.InputError) as error:
    # A bad file must not hold up the samples that are already in the store.
    logging.error(error)
result = hylord_dist.deconvolve(COHORT, REFERENCE, update=RESULT)
print(hylord_dist.to_pandas(result).round(3))
