apiVersion: batch/v1
kind: CronJob
metadata:
  name: hylord-nightly
spec:
  schedule: "0 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      activeDeadlineSeconds: 72000
      podFailurePolicy:
        rules:
          # Bad input, failed samples and a damaged store need a person, not another try.
          - action: FailJob
            onExitCodes: {operator: In, values: [2, 3, 4]}
          - action: Ignore
            onPodConditions: [{type: DisruptionTarget}]
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            seccompProfile: {type: RuntimeDefault}
          volumes:
            - {name: tls, secret: {secretName: hylord-tls}}
            - {name: tmp, emptyDir: {}}
          containers:
            - name: nightly
              image: hylord-dist
              args:
                - hylord-nightly
                - $(PROJECT)/reference.zarr
                - $(PROJECT)/incoming/
                - $(PROJECT)/cohort.zarr
                - $(PROJECT)/result.zarr
              env:
                - {name: DASK_SCHEDULER_ADDRESS, value: "tls://hylord-scheduler:8786"}
              envFrom:
                - configMapRef: {name: hylord}
                - secretRef: {name: hylord-storage, optional: true}
              resources:
                requests: {cpu: "1", memory: 4Gi}
                limits: {memory: 4Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: tls, mountPath: /run/tls, readOnly: true}
                - {name: tmp, mountPath: /tmp}
