controllerAvailabilityPolicy: SingleReplica
platform: {type: None}
issuerURL: https://kubernetes.default.svc
networking:
  clusterNetwork: [{cidr: 10.132.0.0/14}]
  serviceNetwork: [{cidr: 172.31.0.0/16}]
hangar:
  id: 0123456789ab
  release:
    programs: [{name: olm}, {name: catalog}]
    images: {operator-lifecycle-manager: example.com/olm:1, operator-registry: example.com/opm:1}
