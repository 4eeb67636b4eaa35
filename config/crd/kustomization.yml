apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- hangar.dev_backups.yaml
- hangar.dev_clientcertificates.yaml
- hypershift.openshift.io_hostedclusters.yaml
- hypershift.openshift.io_hostedcontrolplanes.yaml
- hypershift.openshift.io_nodepools.yaml
- hypershift.openshift.io_openshiftclusters.yaml
