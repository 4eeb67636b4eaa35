# The kinds of Hangar as a provider of Cluster API. The operator serves them as soon as they exist.
resources:
- bootstrap.cluster.x-k8s.io_hangarconfigs.yaml
- bootstrap.cluster.x-k8s.io_hangarconfigtemplates.yaml
- controlplane.cluster.x-k8s.io_hangarcontrolplanes.yaml
- controlplane.cluster.x-k8s.io_hangarcontrolplanetemplates.yaml
