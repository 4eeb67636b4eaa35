controllerAvailabilityPolicy: HighlyAvailable
infrastructureAvailabilityPolicy: HighlyAvailable
platform: {type: None}
infraID: spare-01234
issuerURL: https://kubernetes.default.svc
etcd: {managementType: Unmanaged, unmanaged: {endpoint: "https://etcd.example.com:2379"}}
capabilities: {disabled: [ImageRegistry]}
networking:
  networkType: Other
  clusterNetwork: [{cidr: 10.132.0.0/14}]
  serviceNetwork: [{cidr: 172.31.0.0/16}]
configuration:
  authentication: {type: None}
  featureGate: {featureSet: TechPreviewNoUpgrade}
  ingress: {domain: routes.example.com, appsDomain: mine.example.com}
  image: {allowedRegistriesForImport: [{domainName: registry.example.com}]}
  network: {serviceNodePortRange: 31000-31099, externalIP: {policy: {allowedCIDRs: [192.0.2.0/24], rejectedCIDRs: [192.0.2.0/28]}}}
  proxy: {httpProxy: "http://proxy.example.com"}
hangar:
  id: 0123456789ab
  domain: spare.example.com
  capabilities: {disabled: [Build, DeploymentConfig]}
  components: [{name: kube-apiserver, extraArgs: {tls-min-version: VersionTLS13}}]
  release:
    image: registry.example.com/release@sha256:0
    version: 4.21.0
    kubernetesVersion: 1.34.9
    featureSets: {Default: "A=false", TechPreviewNoUpgrade: "A=true,OpenShiftPodSecurityAdmission=true"}
    programs: [{name: openshift-apiserver}, {name: oauth-server}]
