# `make example-cluster` prints these objects, and `make install-example-cluster` applies them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: clusters
resources:
- cluster.yaml
secretGenerator:
- name: example-pull-secret
  files: [.dockerconfigjson=pull-secret]
- name: example-ssh-key
  files: [id_rsa.pub=ssh-key.pub]
generatorOptions:
  # The cluster names them, and follows a change in their content by itself.
  disableNameSuffixHash: true
