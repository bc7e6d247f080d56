# kubectl apply -k deploy/kubernetes, after the steps in docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hylord
resources: [namespace.yaml, settings.yaml, cluster.yaml, nightly.yaml]
images:
  - name: hylord-dist
    # Where you pushed the image. Every pod must run the same build.
    newName: registry.example/hylord-dist
    newTag: "1"
