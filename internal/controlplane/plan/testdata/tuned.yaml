controllerAvailabilityPolicy: HighlyAvailable
issuerURL: https://issuer.example.com
kubeAPIServerDNSName: k8s.example.com
networking:
  allocateNodeCIDRs: Enabled
  clusterNetwork: [{cidr: "fd01::/48"}, {cidr: 10.132.0.0/14, hostPrefix: 24}]
  serviceNetwork: [{cidr: "fd02::/112"}, {cidr: 172.31.0.0/16}]
configuration:
  featureGate: {featureSet: CustomNoUpgrade, customNoUpgrade: {enabled: [A, B]}}
  apiServer:
    additionalCORSAllowedOrigins: ["a{1,2}", b]
    audit: {profile: None, customRules: [{group: auditees, profile: WriteRequestBodies}]}
    tlsSecurityProfile: {type: Custom, custom: {ciphers: [ECDHE-ECDSA-AES128-GCM-SHA256, ECDHE-RSA-CHACHA20-POLY1305, DHE-RSA-AES128-GCM-SHA256]}}
    servingCerts: {namedCertificates: [{names: [a.example.com, "*.b.example.com"]}, {}]}
hangar:
  id: 0123456789ab
  domain: demo.example.com
  featureGates: {B: false}
  components:
  - {name: kube-controller-manager, extraArgs: {kube-api-qps: "50"}}
