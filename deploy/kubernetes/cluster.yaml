apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: hylord
spec:
  scheduler:
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: hylord
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, protocol: TCP, port: 8786, targetPort: tcp-comm}
    spec:
      automountServiceAccountToken: false
      securityContext: &pod-security
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      volumes: &volumes
        - {name: tls, secret: {secretName: hylord-tls}}
        - {name: tmp, emptyDir: {}}
      containers:
        - name: scheduler
          image: hylord-dist
          # The status page has no password. Reach it with kubectl port-forward.
          args: [dask, scheduler, --protocol=tls, --port=8786, "--dashboard-address=127.0.0.1:8787"]
          ports:
            - {name: tcp-comm, containerPort: 8786}
          envFrom:
            - configMapRef: {name: hylord}
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext: &container-security
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: &mounts
            - {name: tls, mountPath: /run/tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
  worker:
    replicas: 2
    spec:
      automountServiceAccountToken: false
      securityContext: *pod-security
      volumes: *volumes
      containers:
        - name: worker
          image: hylord-dist
          args: [dask, worker, --nthreads=1, --memory-limit=4GiB, "--dashboard-address=127.0.0.1:0"]
          env:
            # Unless it is named here, the operator sets a tcp:// address.
            - {name: DASK_SCHEDULER_ADDRESS, value: "tls://hylord-scheduler:8786"}
          envFrom:
            - configMapRef: {name: hylord}
            - secretRef: {name: hylord-storage, optional: true}
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext: *container-security
          volumeMounts: *mounts
