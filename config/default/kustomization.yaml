# What `hangar install` applies. An overlay sets the image "hangar", and adds flags to the operator.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../crd
- hangar.yaml
