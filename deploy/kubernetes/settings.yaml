apiVersion: v1
kind: ConfigMap
metadata:
  name: hylord
data:
  # Holds reference.zarr and incoming/, and receives cohort.zarr and result.zarr.
  PROJECT: s3://your-bucket/study
  DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
  DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /run/tls/ca.crt
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /run/tls/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__KEY: /run/tls/tls.key
  DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /run/tls/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY: /run/tls/tls.key
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /run/tls/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY: /run/tls/tls.key
