---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    cluster.x-k8s.io/v1beta2: v1beta1
  name: hangarcontrolplanes.controlplane.cluster.x-k8s.io
spec:
  group: controlplane.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: HangarControlPlane
    listKind: HangarControlPlaneList
    plural: hangarcontrolplanes
    singular: hangarcontrolplane
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels['cluster\.x-k8s\.io/cluster-name']
      name: Cluster
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].message
      name: Message
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: HangarControlPlane gives a Cluster its control plane, as a HostedCluster
          with the Cluster's name.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: The desired state of the control plane.
            properties:
              additionalTrustBundle:
                description: A ConfigMap whose key ca-bundle.crt holds additional
                  CAs to trust.
                properties:
                  name:
                    default: ""
                    description: |-
                      Name of the referent.
                      This field is effectively required, but due to backwards compatibility is
                      allowed to be empty. Instances of this type with an empty value here are
                      almost certainly wrong.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              auditWebhook:
                description: A Secret whose key webhook-kubeconfig says where audit
                  events are sent.
                properties:
                  name:
                    default: ""
                    description: |-
                      Name of the referent.
                      This field is effectively required, but due to backwards compatibility is
                      allowed to be empty. Instances of this type with an empty value here are
                      almost certainly wrong.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              autoNode:
                description: Settings for Karpenter.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              autoscaling:
                description: Settings for the cluster autoscaler.
                properties:
                  balancingIgnoredLabels:
                    description: Labels that do not count when pools are compared.
                    items:
                      description: LabelKey is a name with an optional DNS prefix,
                        such as example.com/Name.
                      maxLength: 317
                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
                    maxItems: 500
                    type: array
                  expanders:
                    description: How a pool is chosen to grow.
                    items:
                      enum:
                      - LeastWaste
                      - Priority
                      - Random
                      type: string
                    maxItems: 3
                    type: array
                  maxFreeDifferenceRatioPercent:
                    description: How far the free resources of pools may differ for
                      them to count as alike.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  maxNodeProvisionTime:
                    description: How long to wait for a new node.
                    maxLength: 100
                    type: string
                  maxNodesTotal:
                    description: The most nodes that the cluster may have.
                    format: int32
                    minimum: 0
                    type: integer
                  maxPodGracePeriod:
                    description: Seconds that pods get to end before their node is
                      removed.
                    format: int32
                    minimum: 0
                    type: integer
                  podPriorityThreshold:
                    description: Pods below this priority cause no scaling.
                    format: int32
                    type: integer
                  scaleDown:
                    description: When to remove nodes.
                    properties:
                      delayAfterAddSeconds:
                        description: The wait after a node was added.
                        format: int32
                        type: integer
                      delayAfterDeleteSeconds:
                        description: The wait after a node was removed.
                        format: int32
                        type: integer
                      delayAfterFailureSeconds:
                        description: The wait after a removal failed.
                        format: int32
                        type: integer
                      unneededDurationSeconds:
                        description: How long a node must be unneeded.
                        format: int32
                        type: integer
                      utilizationThresholdPercent:
                        description: The use below which a node is unneeded.
                        format: int32
                        type: integer
                    type: object
                  scaling:
                    default: ScaleUpAndScaleDown
                    description: The directions to scale in.
                    enum:
                    - ScaleUpOnly
                    - ScaleUpAndScaleDown
                    type: string
                type: object
                x-kubernetes-validations:
                - message: 'scaleDown needs scaling: ScaleUpAndScaleDown'
                  rule: '!has(self.scaleDown) || self.scaling == ''ScaleUpAndScaleDown'''
              capabilities:
                default: {}
                description: Optional parts of the release. Immutable.
                properties:
                  disabled:
                    description: Capabilities to take from the default set.
                    items:
                      description: Capability is an optional part of OpenShift.
                      enum:
                      - ImageRegistry
                      - openshift-samples
                      - Insights
                      - baremetal
                      - Console
                      - NodeTuning
                      - Ingress
                      maxLength: 32
                      type: string
                    maxItems: 25
                    type: array
                  enabled:
                    description: Capabilities to add to the default set.
                    items:
                      description: Capability is an optional part of OpenShift.
                      enum:
                      - ImageRegistry
                      - openshift-samples
                      - Insights
                      - baremetal
                      - Console
                      - NodeTuning
                      - Ingress
                      maxLength: 32
                      type: string
                    maxItems: 25
                    type: array
                type: object
                x-kubernetes-validations:
                - message: capabilities is immutable
                  rule: self == oldSelf
                - message: a capability cannot be both enabled and disabled
                  rule: '!has(self.enabled) || !has(self.disabled) || self.enabled.all(c,
                    !(c in self.disabled))'
                - message: 'Console needs Ingress: disable both or neither'
                  rule: '!has(self.disabled) || !(''Ingress'' in self.disabled) ||
                    ''Console'' in self.disabled'
              channel:
                description: The update channel.
                maxLength: 100
                type: string
              clusterID:
                description: Identifies the cluster for its whole life. Generated
                  if unset. Immutable.
                maxLength: 36
                type: string
                x-kubernetes-validations:
                - message: must be a UUID, such as 123e4567-e89b-12d3-a456-426614174000
                  rule: self.matches('^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$')
                - message: clusterID is immutable
                  rule: self == oldSelf
              configuration:
                description: Settings in the form of OpenShift's config API.
                properties:
                  apiServer:
                    description: The API server's certificates, audit and TLS.
                    properties:
                      additionalCORSAllowedOrigins:
                        description: Regular expressions for the origins that browsers
                          may call the API from.
                        items:
                          type: string
                        type: array
                      audit:
                        default:
                          profile: Default
                        description: What the audit log records.
                        properties:
                          customRules:
                            description: Other profiles for some groups. The first
                              match counts.
                            items:
                              description: AuditCustomRule gives one group's requests
                                a profile.
                              properties:
                                group:
                                  description: The group.
                                  minLength: 1
                                  type: string
                                profile:
                                  description: Its profile.
                                  enum:
                                  - Default
                                  - WriteRequestBodies
                                  - AllRequestBodies
                                  - None
                                  type: string
                              required:
                              - group
                              - profile
                              type: object
                            type: array
                          profile:
                            default: Default
                            description: Default records who did what. The bodies
                              of Secrets and tokens are never recorded.
                            enum:
                            - Default
                            - WriteRequestBodies
                            - AllRequestBodies
                            - None
                            type: string
                        type: object
                      clientCA:
                        description: A ConfigMap whose key ca-bundle.crt holds additional
                          CAs for client certificates.
                        properties:
                          name:
                            default: ""
                            description: |-
                              Name of the referent.
                              This field is effectively required, but due to backwards compatibility is
                              allowed to be empty. Instances of this type with an empty value here are
                              almost certainly wrong.
                              More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                            type: string
                        type: object
                        x-kubernetes-map-type: atomic
                      encryption:
                        description: OpenShift's own encryption setting. See secretEncryption
                          instead.
                        properties:
                          type:
                            description: The cipher.
                            enum:
                            - ""
                            - identity
                            - aescbc
                            - aesgcm
                            type: string
                        type: object
                      servingCerts:
                        description: Certificates for additional host names.
                        properties:
                          namedCertificates:
                            description: The certificates.
                            items:
                              description: NamedCertificate is a certificate for some
                                host names.
                              properties:
                                names:
                                  description: The names to serve it for, wildcards
                                    allowed. If unset, those in the certificate.
                                  items:
                                    maxLength: 253
                                    type: string
                                  maxItems: 64
                                  type: array
                                servingCertificate:
                                  description: A Secret with the keys tls.crt and
                                    tls.key.
                                  properties:
                                    name:
                                      default: ""
                                      description: |-
                                        Name of the referent.
                                        This field is effectively required, but due to backwards compatibility is
                                        allowed to be empty. Instances of this type with an empty value here are
                                        almost certainly wrong.
                                        More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                      type: string
                                  type: object
                                  x-kubernetes-map-type: atomic
                              type: object
                            maxItems: 32
                            type: array
                        type: object
                      tlsAdherence:
                        description: Which components follow the TLS profile.
                        enum:
                        - LegacyAdheringComponentsOnly
                        - StrictAllComponents
                        type: string
                      tlsSecurityProfile:
                        description: TLS versions and ciphers. Intermediate if unset.
                        properties:
                          custom:
                            description: Settings for type Custom.
                            nullable: true
                            properties:
                              ciphers:
                                description: Cipher suites, by their OpenSSL or IANA
                                  names.
                                items:
                                  type: string
                                type: array
                              minTLSVersion:
                                description: The oldest version to accept.
                                enum:
                                - VersionTLS10
                                - VersionTLS11
                                - VersionTLS12
                                - VersionTLS13
                                type: string
                            type: object
                          intermediate:
                            description: Empty; goes with type Intermediate.
                            nullable: true
                            type: object
                          modern:
                            description: Empty; goes with type Modern.
                            nullable: true
                            type: object
                          old:
                            description: Empty; goes with type Old.
                            nullable: true
                            type: object
                          type:
                            description: Old allows TLS 1.0, Intermediate 1.2, Modern
                              only 1.3.
                            enum:
                            - Old
                            - Intermediate
                            - Modern
                            - Custom
                            type: string
                        type: object
                    type: object
                  authentication:
                    description: How users authenticate.
                    properties:
                      oauthMetadata:
                        description: A ConfigMap with the discovery document of an
                          outside OAuth server.
                        properties:
                          name:
                            default: ""
                            description: |-
                              Name of the referent.
                              This field is effectively required, but due to backwards compatibility is
                              allowed to be empty. Instances of this type with an empty value here are
                              almost certainly wrong.
                              More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                            type: string
                        type: object
                        x-kubernetes-map-type: atomic
                      oidcProviders:
                        description: The issuers whose ID tokens are accepted.
                        items:
                          description: OIDCProvider is one issuer, and how its tokens
                            become users.
                          properties:
                            claimMappings:
                              description: Which claims say who the user is.
                              properties:
                                extra:
                                  description: Extra attributes of the user.
                                  items:
                                    description: ExtraMapping gives one extra attribute
                                      of a user.
                                    properties:
                                      key:
                                        description: A domain and a path, such as
                                          example.com/team.
                                        type: string
                                      valueExpression:
                                        description: A CEL expression over claims.
                                        type: string
                                    required:
                                    - key
                                    - valueExpression
                                    type: object
                                  maxItems: 32
                                  type: array
                                  x-kubernetes-list-map-keys:
                                  - key
                                  x-kubernetes-list-type: map
                                groups:
                                  description: The user's groups.
                                  properties:
                                    claim:
                                      description: The name of a claim.
                                      type: string
                                    expression:
                                      description: A CEL expression over claims.
                                      type: string
                                    prefix:
                                      description: A prefix for each group that comes
                                        from a claim.
                                      type: string
                                  type: object
                                uid:
                                  description: The user's UID.
                                  properties:
                                    claim:
                                      description: The name of a claim.
                                      type: string
                                    expression:
                                      description: A CEL expression over claims.
                                      type: string
                                  type: object
                                username:
                                  description: The user's name. The claim sub if unset.
                                  properties:
                                    claim:
                                      description: The name of a claim.
                                      type: string
                                    expression:
                                      description: A CEL expression over claims.
                                      type: string
                                    prefix:
                                      description: The prefix, for the policy Prefix.
                                      properties:
                                        prefixString:
                                          description: The prefix.
                                          minLength: 1
                                          type: string
                                      required:
                                      - prefixString
                                      type: object
                                    prefixPolicy:
                                      description: If unset, any claim but email gets
                                        the issuer's URL and "#" in front.
                                      enum:
                                      - ""
                                      - NoPrefix
                                      - Prefix
                                      type: string
                                  type: object
                              type: object
                            claimValidationRules:
                              description: Rules that a token's claims must satisfy.
                              items:
                                description: TokenClaimValidationRule is one requirement
                                  on a token's claims.
                                properties:
                                  cel:
                                    description: An expression over claims that has
                                      to be true.
                                    properties:
                                      expression:
                                        description: The expression, in CEL.
                                        type: string
                                      message:
                                        description: The message that the API server
                                          logs when the expression is false.
                                        type: string
                                    required:
                                    - expression
                                    type: object
                                  requiredClaim:
                                    description: A claim that must have a given value.
                                    properties:
                                      claim:
                                        description: Its name.
                                        type: string
                                      requiredValue:
                                        description: Its value.
                                        type: string
                                    required:
                                    - claim
                                    - requiredValue
                                    type: object
                                  type:
                                    description: Which of the two fields is set.
                                    enum:
                                    - RequiredClaim
                                    - CEL
                                    type: string
                                type: object
                              type: array
                            issuer:
                              description: The issuer of the tokens.
                              properties:
                                audiences:
                                  description: The accepted audiences. A token must
                                    have one of them.
                                  items:
                                    type: string
                                  maxItems: 10
                                  minItems: 1
                                  type: array
                                  x-kubernetes-list-type: set
                                discoveryURL:
                                  description: Where its discovery document is, if
                                    not below its URL.
                                  type: string
                                issuerCertificateAuthority:
                                  description: A ConfigMap whose key ca-bundle.crt
                                    holds its CAs. If unset, the system's.
                                  properties:
                                    name:
                                      default: ""
                                      description: |-
                                        Name of the referent.
                                        This field is effectively required, but due to backwards compatibility is
                                        allowed to be empty. Instances of this type with an empty value here are
                                        almost certainly wrong.
                                        More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                      type: string
                                  type: object
                                  x-kubernetes-map-type: atomic
                                issuerURL:
                                  description: Its https URL, exactly as in the claim
                                    iss.
                                  type: string
                              required:
                              - audiences
                              - issuerURL
                              type: object
                            name:
                              description: A unique name for the provider.
                              minLength: 1
                              type: string
                            oidcClients:
                              description: The clients of OpenShift's console and
                                CLI.
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            userValidationRules:
                              description: Rules that the mapped user must satisfy.
                              items:
                                description: ValidationExpression has to be true.
                                properties:
                                  expression:
                                    description: The expression, in CEL.
                                    type: string
                                  message:
                                    description: The message that the API server logs
                                      when the expression is false.
                                    type: string
                                required:
                                - expression
                                type: object
                              type: array
                          required:
                          - issuer
                          - name
                          type: object
                        maxItems: 16
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      serviceAccountIssuer:
                        description: OpenShift's own issuer setting. See issuerURL
                          instead.
                        type: string
                      type:
                        description: |-
                          With OIDC, the API server accepts the tokens of oidcProviders.
                          With OIDC or None, OpenShift's OAuth server does not run.
                        enum:
                        - ""
                        - None
                        - IntegratedOAuth
                        - OIDC
                        type: string
                      webhookTokenAuthenticator:
                        description: A service that checks bearer tokens.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      webhookTokenAuthenticators:
                        description: The older form of webhookTokenAuthenticator.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                    type: object
                  featureGate:
                    description: Feature gates.
                    properties:
                      customNoUpgrade:
                        description: The gates of featureSet CustomNoUpgrade.
                        nullable: true
                        properties:
                          disabled:
                            description: Feature gates to disable.
                            items:
                              type: string
                            type: array
                          enabled:
                            description: Feature gates to enable.
                            items:
                              type: string
                            type: array
                        type: object
                      featureSet:
                        description: A named set of gates.
                        enum:
                        - CustomNoUpgrade
                        - DevPreviewNoUpgrade
                        - TechPreviewNoUpgrade
                        - OKD
                        - ""
                        type: string
                    type: object
                  image:
                    description: The spec of OpenShift's Image config.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  ingress:
                    description: The spec of OpenShift's Ingress config.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  network:
                    description: The spec of OpenShift's Network config.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  oauth:
                    description: 'The spec of OpenShift''s OAuth config: identity
                      providers, and how long a token lasts.'
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  operatorhub:
                    description: The spec of OpenShift's OperatorHub config.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  proxy:
                    description: The cluster's HTTP proxy.
                    properties:
                      httpProxy:
                        description: The proxy for http URLs.
                        type: string
                      httpsProxy:
                        description: The proxy for https URLs.
                        type: string
                      noProxy:
                        description: A comma-separated list of hosts and CIDR ranges
                          to reach without the proxy.
                        type: string
                      readinessEndpoints:
                        description: URLs that test the proxy.
                        items:
                          type: string
                        type: array
                      trustedCA:
                        description: A ConfigMap whose key ca-bundle.crt holds the
                          proxy's CAs.
                        properties:
                          name:
                            default: ""
                            description: |-
                              Name of the referent.
                              This field is effectively required, but due to backwards compatibility is
                              allowed to be empty. Instances of this type with an empty value here are
                              almost certainly wrong.
                              More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                            type: string
                        type: object
                        x-kubernetes-map-type: atomic
                    type: object
                  scheduler:
                    description: The spec of OpenShift's Scheduler config.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              controlPlaneEndpoint:
                description: Where clients reach the API server. Hangar sets it.
                minProperties: 1
                properties:
                  host:
                    description: host is the hostname on which the API server is serving.
                    maxLength: 512
                    minLength: 1
                    type: string
                  port:
                    description: port is the port on which the API server is serving.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    type: integer
                type: object
              controllerAvailabilityPolicy:
                default: HighlyAvailable
                description: How many replicas the control plane has. It can be raised,
                  never lowered.
                enum:
                - HighlyAvailable
                - SingleReplica
                type: string
                x-kubernetes-validations:
                - message: a HighlyAvailable cluster cannot become SingleReplica
                  rule: self == oldSelf || self == 'HighlyAvailable'
              dns:
                description: The cluster's DNS domain.
                properties:
                  baseDomain:
                    description: |-
                      The domain that the cluster's lies under. Where the management cluster has an OpenShift DNS
                      config, it defaults to <cluster>.<that config's base domain>, with no prefix. Immutable.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: must be a DNS name, such as example.com
                      rule: self.matches('^([a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?(\\.[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?)*)?$')
                  baseDomainPrefix:
                    description: Defaults to the cluster's name; "" means none. Immutable.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: must be a DNS name or empty
                      rule: self.matches('^([a-zA-Z0-9]([-a-zA-Z0-9.]*[a-zA-Z0-9])?)?$')
                    - message: baseDomainPrefix is immutable
                      rule: self == oldSelf
                  privateZoneID:
                    description: A cloud's private DNS zone. Immutable.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: privateZoneID is immutable
                      rule: self == oldSelf
                  publicZoneID:
                    description: A cloud's public DNS zone. Immutable.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: publicZoneID is immutable
                      rule: self == oldSelf
                type: object
              etcd:
                default:
                  managed:
                    storage:
                      persistentVolume:
                        size: 8Gi
                      type: PersistentVolume
                  managementType: Managed
                description: The cluster's datastore.
                properties:
                  managed:
                    description: Settings for an etcd that Hangar runs.
                    properties:
                      backup:
                        description: HyperShift's backup settings.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      scheduling:
                        description: Placement of etcd's pods.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      shards:
                        description: Additional etcd clusters for chosen resources.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      storage:
                        description: Where the data is kept.
                        properties:
                          persistentVolume:
                            description: The volume.
                            properties:
                              size:
                                anyOf:
                                - type: integer
                                - type: string
                                default: 8Gi
                                description: |-
                                  The volume's size. etcd's quota is a little under a quarter of it, or all of it on the local runtime, and at
                                  most 8Gi. Immutable.
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                                x-kubernetes-validations:
                                - message: size is immutable
                                  rule: self == oldSelf
                              storageClassName:
                                description: The volume's storage class. Immutable.
                                maxLength: 253
                                type: string
                            type: object
                            x-kubernetes-validations:
                            - message: storageClassName is immutable
                              rule: 'has(self.storageClassName) ? has(oldSelf.storageClassName)
                                && self.storageClassName == oldSelf.storageClassName
                                : !has(oldSelf.storageClassName)'
                          restoreSnapshotURL:
                            description: A plain snapshot of etcd to start from, with
                              new CAs. Its Secrets need the key that encrypted them.
                            items:
                              maxLength: 1024
                              pattern: ^(https|s3)://.+
                              type: string
                            maxItems: 1
                            type: array
                          type:
                            description: The kind of storage.
                            enum:
                            - PersistentVolume
                            type: string
                        required:
                        - type
                        type: object
                        x-kubernetes-validations:
                        - message: restoreSnapshotURL can be set only at creation
                          rule: 'has(self.restoreSnapshotURL) ? has(oldSelf.restoreSnapshotURL)
                            && self.restoreSnapshotURL == oldSelf.restoreSnapshotURL
                            : !has(oldSelf.restoreSnapshotURL)'
                    required:
                    - storage
                    type: object
                  managementType:
                    description: Managed has Hangar run etcd; Unmanaged uses the user's
                      own. Immutable.
                    enum:
                    - Managed
                    - Unmanaged
                    type: string
                    x-kubernetes-validations:
                    - message: managementType is immutable
                      rule: self == oldSelf
                  unmanaged:
                    description: How to reach the user's etcd.
                    properties:
                      endpoint:
                        description: The https URL of etcd, or a comma-separated list
                          of them.
                        maxLength: 255
                        pattern: ^https://
                        type: string
                      shards:
                        description: Additional etcd clusters for chosen resources.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      tls:
                        description: The client's credentials.
                        properties:
                          clientSecret:
                            description: A Secret with the keys etcd-client-ca.crt,
                              etcd-client.crt and etcd-client.key.
                            properties:
                              name:
                                default: ""
                                description: |-
                                  Name of the referent.
                                  This field is effectively required, but due to backwards compatibility is
                                  allowed to be empty. Instances of this type with an empty value here are
                                  almost certainly wrong.
                                  More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                type: string
                            type: object
                            x-kubernetes-map-type: atomic
                        required:
                        - clientSecret
                        type: object
                    required:
                    - endpoint
                    - tls
                    type: object
                required:
                - managementType
                type: object
                x-kubernetes-validations:
                - message: set managed when, and only when, managementType is Managed
                  rule: has(self.managed) == (self.managementType == 'Managed')
                - message: set unmanaged when, and only when, managementType is Unmanaged
                  rule: has(self.unmanaged) == (self.managementType == 'Unmanaged')
              fips:
                description: Asks for FIPS mode. Immutable.
                type: boolean
              hangar:
                description: Settings that only Hangar has.
                properties:
                  apiServer:
                    description: Configuration files and additional token issuers
                      for the API server.
                    properties:
                      additionalIssuers:
                        description: |-
                          Additional issuers whose service-account tokens are accepted, if they are signed with one of the cluster's keys.
                          New tokens are from issuerURL.
                        items:
                          maxLength: 2048
                          minLength: 1
                          type: string
                        maxItems: 8
                        type: array
                        x-kubernetes-list-type: set
                      admissionConfig:
                        description: An AdmissionConfiguration of apiserver.config.k8s.io/v1,
                          with each plugin's configuration inline.
                        properties:
                          key:
                            default: config.yaml
                            description: The key that holds the file.
                            type: string
                          name:
                            description: The ConfigMap.
                            type: string
                        required:
                        - name
                        type: object
                      auditPolicy:
                        description: |-
                          A Policy of audit.k8s.io/v1, in place of the profiles of configuration.apiServer.audit. The bodies of Secrets and
                          tokens are never recorded.
                        properties:
                          key:
                            default: config.yaml
                            description: The key that holds the file.
                            type: string
                          name:
                            description: The ConfigMap.
                            type: string
                        required:
                        - name
                        type: object
                    type: object
                  backup:
                    description: Where backups go and, with a schedule, when.
                    properties:
                      ageRecipients:
                        description: Public keys of age (age1...) to encrypt to. With
                          none, the management side's default recipients are used.
                        items:
                          maxLength: 4096
                          type: string
                        maxItems: 16
                        type: array
                      credentials:
                        description: |-
                          A Secret with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY and, where needed,
                          AWS_SESSION_TOKEN, AWS_ENDPOINT_URL, AWS_REGION and ca-bundle.crt.
                        properties:
                          name:
                            default: ""
                            description: |-
                              Name of the referent.
                              This field is effectively required, but due to backwards compatibility is
                              allowed to be empty. Instances of this type with an empty value here are
                              almost certainly wrong.
                              More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                            type: string
                        type: object
                        x-kubernetes-map-type: atomic
                      keep:
                        default: 7
                        description: How many of the scheduled backups are kept.
                        format: int32
                        minimum: 1
                        type: integer
                      schedule:
                        description: 'The schedule, in UTC: five cron fields, @hourly,
                          @daily, or "@every 6h". A missed backup is taken late.'
                        maxLength: 128
                        type: string
                      to:
                        description: |-
                          s3://BUCKET/KEY or, on the local runtime, an absolute path. One that ends in "/" is a directory,
                          in which each backup gets a name of its own. An existing backup is never overwritten.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      unencrypted:
                        description: Writes the backup unencrypted. Anyone who can
                          read it then has the cluster's keys and data.
                        type: boolean
                    required:
                    - to
                    type: object
                    x-kubernetes-validations:
                    - message: set ageRecipients or unencrypted, not both
                      rule: '!has(self.unencrypted) || !self.unencrypted || !has(self.ageRecipients)
                        || size(self.ageRecipients) == 0'
                  capabilities:
                    description: Enables or disables capabilities of the release,
                      including those that only this release defines.
                    properties:
                      disabled:
                        description: Capabilities to leave out.
                        items:
                          type: string
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: set
                      enabled:
                        description: Capabilities to add.
                        items:
                          type: string
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: set
                    type: object
                  certificates:
                    description: Settings for certificates.
                    properties:
                      lifetime:
                        description: The lifetime of the control plane's certificates.
                          Each is renewed after two thirds of it. 8760h if unset.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration from 1m to 43800h, such as 720h
                          rule: duration(self) >= duration('1m') && duration(self)
                            <= duration('43800h')
                    type: object
                  cloneFrom:
                    description: |-
                      A HostedCluster in this namespace, with a copy of whose objects a new cluster starts. Once it has, the field has no
                      further effect.
                    maxLength: 253
                    type: string
                  cloudController:
                    description: Disabled keeps Hangar from running the platform's
                      cloud controller, as when the cluster has one of your own.
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                  components:
                    description: Flags and resources of individual components.
                    items:
                      description: ComponentSpec tunes one component of the control
                        plane.
                      properties:
                        extraArgs:
                          additionalProperties:
                            type: string
                          description: |-
                            Flags, without their leading dashes. They replace Hangar's own, but add to its lists. Those that
                            wire the control plane together or name a file are refused, and so is what the component would not start with.
                          type: object
                        name:
                          description: The component.
                          enum:
                          - etcd
                          - kube-apiserver
                          - kube-controller-manager
                          - kube-scheduler
                          - openshift-apiserver
                          - oauth-apiserver
                          - oauth-server
                          - cluster-policy-controller
                          - openshift-controller-manager
                          type: string
                        resources:
                          description: CPU and memory. For a local process the limits
                            become GOMAXPROCS and GOMEMLIMIT.
                          properties:
                            limits:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              description: The resource limits.
                              type: object
                            requests:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              description: The resource requests.
                              type: object
                          type: object
                      required:
                      - name
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  deletionPolicy:
                    description: Protect refuses the cluster's deletion. BackupFirst
                      delays it until a backup is complete. Delete if unset.
                    enum:
                    - Delete
                    - Protect
                    - BackupFirst
                    type: string
                  egress:
                    description: What the control plane may call on behalf of the
                      cluster's users.
                    properties:
                      allowedCIDRs:
                        description: |-
                          Additional CIDR ranges, such as 127.0.0.1/32 for a webhook on the same machine. Each must lie within the
                          installation's --allowed-egress-cidrs.
                        items:
                          description: CIDR is a range of addresses.
                          maxLength: 43
                          type: string
                          x-kubernetes-validations:
                          - message: must be an address range, such as 10.132.0.0/14
                              or fd01::/48
                            rule: isCIDR(self)
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: set
                    type: object
                  encapsulation:
                    description: |-
                      When the built-in pod network wraps packets between nodes in VXLAN. If unset, Always where the platform needs that, and
                      otherwise CrossSubnet.
                    enum:
                    - CrossSubnet
                    - Always
                    type: string
                  featureGates:
                    additionalProperties:
                      type: boolean
                    description: Kubernetes feature gates, passed to the API server,
                      the controller manager and the scheduler.
                    type: object
                  openstack:
                    description: Additional settings for OpenStack.
                    properties:
                      apiFloatingIP:
                        description: An existing, free floating IP for the API's VIP.
                        maxLength: 45
                        type: string
                      apiVIPs:
                        description: Addresses in the machines' subnets, one for each
                          IP family, at which workers may answer for the API.
                        items:
                          maxLength: 45
                          type: string
                        maxItems: 2
                        type: array
                      ingressVIPs:
                        description: Like apiVIPs, for ingress. If unset, ingressFloatingIP
                          leads to an address that Neutron picks.
                        items:
                          maxLength: 45
                          type: string
                        maxItems: 2
                        type: array
                      loadBalancer:
                        description: With UserManaged, Hangar makes no port for a
                          VIP and attaches no floating IP to one. Managed if unset.
                        enum:
                        - Managed
                        - UserManaged
                        type: string
                      variant:
                        description: PowerVC is IBM's kind of OpenStack, where Hangar
                          makes no security group and stores nothing in Glance.
                        enum:
                        - OpenStack
                        - PowerVC
                        type: string
                    type: object
                  power:
                    description: Puts the cluster to sleep or wakes it, once for each
                      change. A client wakes it whatever this says.
                    properties:
                      state:
                        description: What to do.
                        enum:
                        - Awake
                        - Asleep
                        type: string
                      token:
                        description: Any text, such as the date. A new value asks
                          for the same state again.
                        maxLength: 64
                        type: string
                    required:
                    - state
                    type: object
                  restoreFrom:
                    description: A backup to start from.
                    properties:
                      ageIdentity:
                        description: |-
                          A Secret whose key "key" holds the age identity of an encrypted backup. It is needed only until the restore
                          has ended.
                        properties:
                          name:
                            default: ""
                            description: |-
                              Name of the referent.
                              This field is effectively required, but due to backwards compatibility is
                              allowed to be empty. Instances of this type with an empty value here are
                              almost certainly wrong.
                              More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                            type: string
                        type: object
                        x-kubernetes-map-type: atomic
                      credentials:
                        description: A Secret like that of backup.credentials. It
                          is needed only until the restore has ended.
                        properties:
                          name:
                            default: ""
                            description: |-
                              Name of the referent.
                              This field is effectively required, but due to backwards compatibility is
                              allowed to be empty. Instances of this type with an empty value here are
                              almost certainly wrong.
                              More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                            type: string
                        type: object
                        x-kubernetes-map-type: atomic
                      fromCluster:
                        description: Confirms a replacement with the backup of another
                          cluster, by naming that one as NAMESPACE/NAME.
                        maxLength: 320
                        type: string
                      replace:
                        description: Lets the backup replace the data of a cluster
                          that exists. Each replacement takes a new value, such as
                          the date.
                        maxLength: 64
                        type: string
                      url:
                        description: s3://BUCKET/KEY, an https URL or, on the local
                          runtime, an absolute path.
                        maxLength: 4096
                        minLength: 1
                        type: string
                    required:
                    - url
                    type: object
                  rotate:
                    description: Rotates keys and certificates, once for each new
                      value.
                    properties:
                      adminKubeconfigs:
                        description: Revokes every kubeconfig that Hangar has issued
                          to people, by replacing their signer.
                        maxLength: 64
                        type: string
                      ca:
                        description: Replaces every CA. All earlier certificates stop
                          working.
                        maxLength: 64
                        type: string
                      certs:
                        description: Reissues every certificate of the control plane.
                        maxLength: 64
                        type: string
                      encryptionKey:
                        description: Replaces the key that encrypts Secrets.
                        maxLength: 64
                        type: string
                      serviceAccountKey:
                        description: Replaces the key that signs service-account tokens.
                          All earlier tokens stop working.
                        maxLength: 64
                        type: string
                    type: object
                  scheduler:
                    description: A configuration file for the scheduler.
                    properties:
                      config:
                        description: |-
                          A KubeSchedulerConfiguration of kubescheduler.config.k8s.io/v1, without extenders. Hangar sets its kubeconfig and
                          leader election.
                        properties:
                          key:
                            default: config.yaml
                            description: The key that holds the file.
                            type: string
                          name:
                            description: The ConfigMap.
                            type: string
                        required:
                        - name
                        type: object
                    type: object
                  sleepAfter:
                    description: The cluster goes to sleep when no client has been
                      connected for this long.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 5s, such as 30m
                      rule: duration(self) >= duration('5s')
                  ttl:
                    description: The cluster is deleted this long after its creation.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s, such as 2h
                      rule: duration(self) >= duration('1s')
                  upgrade:
                    description: Settings for upgrades.
                    properties:
                      deadline:
                        description: How long a new release, new settings or the data
                          of a restore have to become healthy before they are rolled
                          back. 5m if unset.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration of at least 10s, such as 5m
                          rule: duration(self) >= duration('10s')
                      retry:
                        description: Any text, such as the date. A new value has a
                          release or a change of settings that was rolled back tried
                          again.
                        maxLength: 64
                        type: string
                    type: object
                type: object
                x-kubernetes-validations:
                - fieldPath: .deletionPolicy
                  message: BackupFirst needs spec.hangar.backup, which says where
                    the backup goes
                  rule: '!has(self.deletionPolicy) || self.deletionPolicy != ''BackupFirst''
                    || has(self.backup)'
                - fieldPath: .ttl
                  message: a protected cluster cannot have a ttl
                  rule: '!has(self.deletionPolicy) || self.deletionPolicy != ''Protect''
                    || !has(self.ttl)'
              hostedClusterName:
                description: A HostedCluster that exists, and that this object only
                  reports on. Hangar sets it for the machines of NodePools. Immutable.
                maxLength: 253
                minLength: 1
                type: string
              imageContentSources:
                description: Mirrors for images that are named by digest and, for
                  sources in registry.k8s.io, by tag.
                items:
                  description: ImageContentSource lists the mirrors of one repository
                    or registry.
                  properties:
                    mirrors:
                      description: Places that hold the same images, in the order
                        to try them.
                      items:
                        maxLength: 255
                        type: string
                      maxItems: 255
                      type: array
                    source:
                      description: The repository, or a prefix of it, that images
                        name.
                      maxLength: 255
                      type: string
                  required:
                  - source
                  type: object
                maxItems: 255
                type: array
              infraID:
                description: Names the cluster's infrastructure. Generated if unset.
                  Immutable.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: use lower-case letters, digits and '-', with no '-' at
                    either end
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                - message: infraID is immutable
                  rule: self == oldSelf
              infrastructureAvailabilityPolicy:
                default: SingleReplica
                description: How many replicas the services on the workers have.
                enum:
                - HighlyAvailable
                - SingleReplica
                type: string
              issuerURL:
                default: https://kubernetes.default.svc
                description: The issuer of service-account tokens. Immutable.
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: must be an absolute URL, such as https://issuer.example.com
                  rule: isURL(self) && url(self).getScheme() != ''
                - message: issuerURL is immutable
                  rule: self == oldSelf
              kubeAPIServerDNSName:
                description: An additional DNS name for the API server, with a kubeconfig
                  of its own in status.customKubeconfig.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be a DNS name, such as api.example.com
                  rule: self.matches('^[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?(\\.[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?)*$')
              labels:
                additionalProperties:
                  type: string
                description: Labels of control-plane pods.
                maxProperties: 20
                type: object
              monitoring:
                description: Which metrics are collected and forwarded.
                properties:
                  metricsForwarding:
                    description: Forwarding of control-plane metrics to the cluster.
                    properties:
                      metricsSet:
                        description: The metrics to forward.
                        enum:
                        - Telemetry
                        - SRE
                        - All
                        type: string
                      mode:
                        description: Whether to forward.
                        enum:
                        - Forward
                        - None
                        type: string
                    required:
                    - mode
                    type: object
                  metricsSet:
                    description: The metrics to collect.
                    enum:
                    - Telemetry
                    - SRE
                    - All
                    type: string
                type: object
              networking:
                default: {}
                description: The cluster's address ranges.
                properties:
                  allocateNodeCIDRs:
                    description: Whether the controller manager gives each node a
                      part of clusterNetwork. Immutable.
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                  apiServer:
                    description: How the API server is reached.
                    properties:
                      advertiseAddress:
                        description: 'The address at which pods reach the API server:
                          172.20.0.1 or fd00::1 if unset. Immutable.'
                        maxLength: 45
                        type: string
                        x-kubernetes-validations:
                        - message: must be an IP address
                          rule: isIP(self)
                      allowedCIDRBlocks:
                        description: If set, only clients in these ranges can connect
                          to the published endpoint.
                        items:
                          description: CIDR is a range of addresses.
                          maxLength: 43
                          type: string
                          x-kubernetes-validations:
                          - message: must be an address range, such as 10.132.0.0/14
                              or fd01::/48
                            rule: isCIDR(self)
                        maxItems: 500
                        type: array
                      port:
                        description: 'The port at which pods reach the API server:
                          6443 if unset. Immutable.'
                        format: int32
                        maximum: 65535
                        minimum: 1
                        type: integer
                    type: object
                  clusterNetwork:
                    default:
                    - cidr: 10.132.0.0/14
                    description: The pods' ranges, one for each IP family. Immutable.
                    items:
                      description: ClusterNetworkEntry is one range of pod addresses.
                      properties:
                        cidr:
                          description: The range.
                          maxLength: 43
                          type: string
                          x-kubernetes-validations:
                          - message: must be an address range, such as 10.132.0.0/14
                              or fd01::/48
                            rule: isCIDR(self)
                        hostPrefix:
                          description: |-
                            The prefix length of each node's part. If unset, 23 for IPv4 and 64 for IPv6, or a longer one in an IPv6 range
                            that is smaller than a /56.
                          format: int32
                          maximum: 128
                          minimum: 0
                          type: integer
                      required:
                      - cidr
                      type: object
                    maxItems: 2
                    minItems: 1
                    type: array
                    x-kubernetes-validations:
                    - message: clusterNetwork is immutable
                      rule: self == oldSelf
                  machineNetwork:
                    description: The workers' ranges. Immutable.
                    items:
                      description: NetworkEntry is one address range.
                      properties:
                        cidr:
                          description: The range.
                          maxLength: 43
                          type: string
                          x-kubernetes-validations:
                          - message: must be an address range, such as 10.132.0.0/14
                              or fd01::/48
                            rule: isCIDR(self)
                      required:
                      - cidr
                      type: object
                    maxItems: 2
                    minItems: 1
                    type: array
                  networkType:
                    default: OVNKubernetes
                    description: The pod network's implementation.
                    enum:
                    - OpenShiftSDN
                    - Calico
                    - OVNKubernetes
                    - Other
                    type: string
                  serviceNetwork:
                    default:
                    - cidr: 172.31.0.0/16
                    description: The Services' ranges, one for each IP family. Immutable.
                    items:
                      description: NetworkEntry is one address range.
                      properties:
                        cidr:
                          description: The range.
                          maxLength: 43
                          type: string
                          x-kubernetes-validations:
                          - message: must be an address range, such as 10.132.0.0/14
                              or fd01::/48
                            rule: isCIDR(self)
                      required:
                      - cidr
                      type: object
                    maxItems: 2
                    minItems: 1
                    type: array
                    x-kubernetes-validations:
                    - message: serviceNetwork is immutable
                      rule: self == oldSelf
                type: object
                x-kubernetes-validations:
                - message: 'allocateNodeCIDRs: Enabled needs networkType: Other'
                  rule: '!has(self.allocateNodeCIDRs) || self.allocateNodeCIDRs !=
                    ''Enabled'' || self.networkType == ''Other'''
                - message: allocateNodeCIDRs is immutable
                  rule: '!has(oldSelf.allocateNodeCIDRs) || has(self.allocateNodeCIDRs)
                    && self.allocateNodeCIDRs == oldSelf.allocateNodeCIDRs'
                - message: machineNetwork is immutable
                  rule: '!has(oldSelf.machineNetwork) || has(self.machineNetwork)
                    && self.machineNetwork == oldSelf.machineNetwork'
                - message: apiServer.advertiseAddress is immutable
                  rule: 'self.?apiServer.advertiseAddress.hasValue() ? oldSelf.?apiServer.advertiseAddress.hasValue()
                    && self.apiServer.advertiseAddress == oldSelf.apiServer.advertiseAddress
                    : !oldSelf.?apiServer.advertiseAddress.hasValue()'
                - message: apiServer.port is immutable
                  rule: 'self.?apiServer.port.hasValue() ? oldSelf.?apiServer.port.hasValue()
                    && self.apiServer.port == oldSelf.apiServer.port : !oldSelf.?apiServer.port.hasValue()'
              nodeSelector:
                additionalProperties:
                  type: string
                description: Selects the nodes for control-plane pods.
                maxProperties: 20
                type: object
              olmCatalogPlacement:
                default: management
                description: Where operator catalogs run. Immutable.
                enum:
                - management
                - guest
                type: string
                x-kubernetes-validations:
                - message: olmCatalogPlacement is immutable
                  rule: self == oldSelf
              operatorConfiguration:
                description: Settings for OpenShift's network and ingress operators.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              pausedUntil:
                description: 'Stops Hangar from changing the cluster: "true", or an
                  RFC 3339 time.'
                maxLength: 35
                type: string
                x-kubernetes-validations:
                - message: must be true, false or an RFC 3339 time, such as 2030-01-02T15:04:05Z
                  rule: self in ['true', 'false', 'True', 'False'] || self.matches('^\\d{4}-\\d\\d-\\d\\dT\\d\\d:\\d\\d:\\d\\d(\\.\\d+)?(Z|[-+]\\d\\d:\\d\\d)$')
                    && timestamp(self) > timestamp('0001-01-01T00:00:00Z')
              platform:
                default:
                  type: None
                description: Where the workers run.
                properties:
                  agent:
                    description: Settings for the agent platform.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  aws:
                    description: Settings for AWS.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  azure:
                    description: Settings for Azure.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  clusterAPI:
                    description: Settings for any provider of Cluster API.
                    properties:
                      infrastructureRef:
                        description: The provider's cluster object, which is deleted
                          with the HostedCluster. Immutable.
                        properties:
                          kind:
                            description: Its kind.
                            maxLength: 63
                            pattern: ^[A-Z][a-zA-Z0-9]*$
                            type: string
                          name:
                            description: Its name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                        x-kubernetes-validations:
                        - message: infrastructureRef is immutable
                          rule: self == oldSelf
                    required:
                    - infrastructureRef
                    type: object
                  gcp:
                    description: Settings for GCP.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  ibmcloud:
                    description: Settings for IBM Cloud.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  kubevirt:
                    description: Settings for KubeVirt.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  openstack:
                    description: Settings for OpenStack.
                    properties:
                      disableExternalNetwork:
                        description: Use no external network.
                        type: boolean
                      externalNetwork:
                        description: The network that leads outside.
                        properties:
                          filter:
                            description: A search that must find exactly one.
                            properties:
                              description:
                                description: The description.
                                type: string
                              name:
                                description: The name.
                                type: string
                              notTags:
                                description: Does not have all of these tags.
                                items:
                                  type: string
                                type: array
                              notTagsAny:
                                description: Has none of these tags.
                                items:
                                  type: string
                                type: array
                              projectID:
                                description: The owning project.
                                type: string
                              tags:
                                description: Has all of these tags.
                                items:
                                  type: string
                                type: array
                              tagsAny:
                                description: Has one of these tags.
                                items:
                                  type: string
                                type: array
                            type: object
                          id:
                            description: Its ID.
                            type: string
                        type: object
                      identityRef:
                        description: The credentials.
                        properties:
                          cloudName:
                            description: The entry in clouds.yaml.
                            type: string
                          name:
                            description: A Secret with the key clouds.yaml and, optionally,
                              secure.yaml and cacert.
                            type: string
                        required:
                        - cloudName
                        - name
                        type: object
                      ingressFloatingIP:
                        description: An existing, free floating IP for ingress.
                        maxLength: 45
                        type: string
                      managedSubnets:
                        description: A subnet to create, with its network and router.
                          Its range is machineNetwork.
                        items:
                          description: OpenStackSubnetSpec describes a subnet to create.
                          properties:
                            allocationPools:
                              description: The addresses that it hands out.
                              items:
                                description: OpenStackAllocationPool is a range of
                                  addresses.
                                properties:
                                  end:
                                    description: The last address.
                                    type: string
                                  start:
                                    description: The first address.
                                    type: string
                                required:
                                - end
                                - start
                                type: object
                              maxItems: 10
                              type: array
                            dnsNameservers:
                              description: Its name servers.
                              items:
                                type: string
                              maxItems: 10
                              type: array
                          type: object
                        maxItems: 1
                        type: array
                      network:
                        description: An existing network.
                        properties:
                          filter:
                            description: A search that must find exactly one.
                            properties:
                              description:
                                description: The description.
                                type: string
                              name:
                                description: The name.
                                type: string
                              notTags:
                                description: Does not have all of these tags.
                                items:
                                  type: string
                                type: array
                              notTagsAny:
                                description: Has none of these tags.
                                items:
                                  type: string
                                type: array
                              projectID:
                                description: The owning project.
                                type: string
                              tags:
                                description: Has all of these tags.
                                items:
                                  type: string
                                type: array
                              tagsAny:
                                description: Has one of these tags.
                                items:
                                  type: string
                                type: array
                            type: object
                          id:
                            description: Its ID.
                            type: string
                        type: object
                      networkMTU:
                        description: The MTU of a managed network.
                        format: int32
                        maximum: 9000
                        minimum: 1500
                        type: integer
                      router:
                        description: An existing router for the managed subnet.
                        properties:
                          filter:
                            description: A search that must find exactly one.
                            properties:
                              description:
                                description: The description.
                                type: string
                              name:
                                description: The name.
                                type: string
                              notTags:
                                description: Does not have all of these tags.
                                items:
                                  type: string
                                type: array
                              notTagsAny:
                                description: Has none of these tags.
                                items:
                                  type: string
                                type: array
                              projectID:
                                description: The owning project.
                                type: string
                              tags:
                                description: Has all of these tags.
                                items:
                                  type: string
                                type: array
                              tagsAny:
                                description: Has one of these tags.
                                items:
                                  type: string
                                type: array
                            type: object
                          id:
                            description: Its ID.
                            type: string
                        type: object
                      subnets:
                        description: Existing subnets, one for each IP family.
                        items:
                          description: OpenStackSubnet finds a subnet.
                          properties:
                            filter:
                              description: A search that must find exactly one.
                              properties:
                                cidr:
                                  description: The range.
                                  type: string
                                description:
                                  description: The description.
                                  type: string
                                gatewayIP:
                                  description: The gateway.
                                  type: string
                                ipVersion:
                                  description: 4 or 6.
                                  format: int32
                                  type: integer
                                ipv6AddressMode:
                                  description: How IPv6 addresses are given out.
                                  type: string
                                ipv6RAMode:
                                  description: How IPv6 routers are advertised.
                                  type: string
                                name:
                                  description: The name.
                                  type: string
                                notTags:
                                  description: Does not have all of these tags.
                                  items:
                                    type: string
                                  type: array
                                notTagsAny:
                                  description: Has none of these tags.
                                  items:
                                    type: string
                                  type: array
                                projectID:
                                  description: The owning project.
                                  type: string
                                tags:
                                  description: Has all of these tags.
                                  items:
                                    type: string
                                  type: array
                                tagsAny:
                                  description: Has one of these tags.
                                  items:
                                    type: string
                                  type: array
                              type: object
                            id:
                              description: Its ID.
                              type: string
                          type: object
                        maxItems: 2
                        type: array
                      tags:
                        description: Tags for all that is created.
                        items:
                          type: string
                        maxItems: 50
                        type: array
                        x-kubernetes-list-type: set
                    required:
                    - identityRef
                    type: object
                  powervs:
                    description: Settings for PowerVS.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type:
                    description: The platform. With None, the user brings the machines.
                      Immutable.
                    enum:
                    - AWS
                    - Azure
                    - IBMCloud
                    - KubeVirt
                    - Agent
                    - PowerVS
                    - None
                    - OpenStack
                    - GCP
                    - Local
                    - ClusterAPI
                    type: string
                    x-kubernetes-validations:
                    - message: type is immutable
                      rule: self == oldSelf
                required:
                - type
                type: object
              pullSecret:
                description: A Secret whose key .dockerconfigjson holds registry credentials.
                properties:
                  name:
                    default: ""
                    description: |-
                      Name of the referent.
                      This field is effectively required, but due to backwards compatibility is
                      allowed to be empty. Instances of this type with an empty value here are
                      almost certainly wrong.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              release:
                description: A release with that version of Kubernetes, in place of
                  the built-in one.
                properties:
                  image:
                    description: A registry image, oci:DIR[:TAG], or builtin:VERSION.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: must name a release, such as builtin:1.34.3 or registry.example.com/release:1.0.0,
                        with no spaces
                      rule: self.matches('^\\w\\S+$')
                required:
                - image
                type: object
              secretEncryption:
                description: How Secrets are encrypted in etcd. If unset, with a generated
                  aescbc key.
                properties:
                  aescbc:
                    description: Keys for type aescbc.
                    properties:
                      activeKey:
                        description: The Secret with the key that encrypts. When that
                          changes, Hangar rewrites every Secret and then drops the
                          earlier key.
                        properties:
                          name:
                            default: ""
                            description: |-
                              Name of the referent.
                              This field is effectively required, but due to backwards compatibility is
                              allowed to be empty. Instances of this type with an empty value here are
                              almost certainly wrong.
                              More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                            type: string
                        type: object
                        x-kubernetes-map-type: atomic
                      backupKey:
                        description: The Secret with an additional key that only decrypts.
                        properties:
                          name:
                            default: ""
                            description: |-
                              Name of the referent.
                              This field is effectively required, but due to backwards compatibility is
                              allowed to be empty. Instances of this type with an empty value here are
                              almost certainly wrong.
                              More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                            type: string
                        type: object
                        x-kubernetes-map-type: atomic
                    required:
                    - activeKey
                    type: object
                  kms:
                    description: Settings for type kms.
                    properties:
                      aws:
                        description: Settings for AWS.
                        properties:
                          activeKey:
                            description: The key that encrypts. When that changes,
                              Hangar rewrites every Secret and then stops using the
                              earlier key.
                            properties:
                              arn:
                                description: Its ARN.
                                type: string
                            type: object
                          auth:
                            description: How the control plane signs in.
                            properties:
                              awsKms:
                                description: The ARN of a role that trusts the cluster's
                                  ServiceAccount kube-system/kms-provider.
                                type: string
                            type: object
                          backupKey:
                            description: 'Not needed: Hangar remembers the earlier
                              key for as long as a Secret is under it.'
                            properties:
                              arn:
                                description: Its ARN.
                                type: string
                            type: object
                          region:
                            description: The key's region.
                            type: string
                        type: object
                      azure:
                        description: Not supported.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      ibmcloud:
                        description: Not supported.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      provider:
                        description: The service. Hangar supports AWS.
                        type: string
                    type: object
                  type:
                    description: The kind of encryption.
                    enum:
                    - kms
                    - aescbc
                    type: string
                required:
                - type
                type: object
              serviceAccountSigningKey:
                description: |-
                  A Secret whose key "key" holds the PEM key that signs service-account tokens. Tokens signed by
                  the key in its optional "old-key.pub" stay valid. Generated if unset.
                properties:
                  name:
                    default: ""
                    description: |-
                      Name of the referent.
                      This field is effectively required, but due to backwards compatibility is
                      allowed to be empty. Instances of this type with an empty value here are
                      almost certainly wrong.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              services:
                description: How the control plane is reached from outside. If unset,
                  Hangar picks an address. A change moves the cluster.
                items:
                  description: ServicePublishingStrategyMapping says how one service
                    is published.
                  properties:
                    service:
                      description: The service.
                      enum:
                      - APIServer
                      - OAuthServer
                      - OIDC
                      - Konnectivity
                      - Ignition
                      - OVNSbDb
                      type: string
                    servicePublishingStrategy:
                      description: How it is published.
                      properties:
                        loadBalancer:
                          description: Settings for type LoadBalancer.
                          properties:
                            hostname:
                              description: The name that clients dial.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: must be a DNS name, such as api.example.com
                                rule: self.matches('^[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?(\\.[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?)*$')
                          type: object
                        nodePort:
                          description: Settings for type NodePort.
                          properties:
                            address:
                              description: The DNS name or IP address that clients
                                dial.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: must be a DNS name or an IP address
                                rule: isIP(self) || self.matches('^[a-zA-Z0-9]([-a-zA-Z0-9.]*[a-zA-Z0-9])?$')
                            port:
                              description: The port. If unset, Hangar picks one.
                              format: int32
                              maximum: 65535
                              minimum: 0
                              type: integer
                          required:
                          - address
                          type: object
                        route:
                          description: Settings for type Route.
                          properties:
                            hostname:
                              description: The name that clients dial.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: must be a DNS name, such as api.example.com
                                rule: self.matches('^[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?(\\.[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?)*$')
                          type: object
                        type:
                          description: The way to publish.
                          enum:
                          - LoadBalancer
                          - NodePort
                          - Route
                          - None
                          - S3
                          type: string
                      required:
                      - type
                      type: object
                      x-kubernetes-validations:
                      - message: set nodePort when, and only when, type is NodePort
                        rule: has(self.nodePort) == (self.type == 'NodePort')
                      - message: 'route needs type: Route'
                        rule: '!has(self.route) || self.type == ''Route'''
                      - message: 'loadBalancer needs type: LoadBalancer'
                        rule: '!has(self.loadBalancer) || self.type == ''LoadBalancer'''
                  required:
                  - service
                  - servicePublishingStrategy
                  type: object
                maxItems: 6
                type: array
              sshKey:
                description: A Secret whose key id_rsa.pub holds the workers' authorized
                  keys.
                properties:
                  name:
                    default: ""
                    description: |-
                      Name of the referent.
                      This field is effectively required, but due to backwards compatibility is
                      allowed to be empty. Instances of this type with an empty value here are
                      almost certainly wrong.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              tolerations:
                description: Tolerations of control-plane pods.
                items:
                  description: |-
                    The pod this Toleration is attached to tolerates any taint that matches
                    the triple <key,value,effect> using the matching operator <operator>.
                  properties:
                    effect:
                      description: |-
                        Effect indicates the taint effect to match. Empty means match all taint effects.
                        When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                      type: string
                    key:
                      description: |-
                        Key is the taint key that the toleration applies to. Empty means match all taint keys.
                        If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                      type: string
                    operator:
                      description: |-
                        Operator represents a key's relationship to the value.
                        Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                        Exists is equivalent to wildcard for value, so that a pod can
                        tolerate all taints of a particular category.
                        Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                      type: string
                    tolerationSeconds:
                      description: |-
                        TolerationSeconds represents the period of time the toleration (which must be
                        of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                        it is not set, which means tolerate the taint forever (do not evict). Zero and
                        negative values will be treated as 0 (evict immediately) by the system.
                      format: int64
                      type: integer
                    value:
                      description: |-
                        Value is the taint value the toleration matches to.
                        If the operator is Exists, the value should be empty, otherwise just a regular string.
                      type: string
                  type: object
                maxItems: 25
                type: array
              updateService:
                description: The URL of an update service.
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: must be an absolute URL, such as https://updates.example.com
                  rule: isURL(self) && url(self).getScheme() != ''
              version:
                description: The version of Kubernetes, such as v1.34.3.
                maxLength: 64
                pattern: ^v1\.[0-9]+\.[0-9]+$
                type: string
            type: object
            x-kubernetes-validations:
            - fieldPath: .version
              message: version is required
              rule: has(self.version) || has(self.hostedClusterName)
            - fieldPath: .hostedClusterName
              message: hostedClusterName is immutable
              rule: has(self.hostedClusterName) == has(oldSelf.hostedClusterName)
                && (!has(self.hostedClusterName) || self.hostedClusterName == oldSelf.hostedClusterName)
            - fieldPath: .platform
              message: 'the machines are Cluster API''s: remove platform'
              rule: '!has(self.platform) || self.platform.type == ''None'''
            - fieldPath: .clusterID
              message: clusterID cannot be removed once set
              rule: '!has(oldSelf.clusterID) || has(self.clusterID)'
            - fieldPath: .infraID
              message: infraID cannot be removed once set
              rule: '!has(oldSelf.infraID) || has(self.infraID)'
            - fieldPath: .secretEncryption
              message: secretEncryption cannot be removed once set
              rule: '!has(oldSelf.secretEncryption) || has(self.secretEncryption)'
            - fieldPath: .fips
              message: fips is immutable
              rule: (has(self.fips) && self.fips) == (has(oldSelf.fips) && oldSelf.fips)
            - fieldPath: .dns
              message: dns.baseDomain is immutable
              rule: '!has(oldSelf.dns) || !has(oldSelf.dns.baseDomain) || self.?dns.baseDomain.hasValue()
                && self.dns.baseDomain == oldSelf.dns.baseDomain'
            - fieldPath: .services
              message: list APIServer among the services, or leave services out
              rule: '!has(self.services) || size(self.services) >= (self.platform.type
                == ''IBMCloud'' ? 3 : 4) || self.services.exists(s, s.service == ''APIServer'')'
            - fieldPath: .services
              message: a named certificate cannot cover the API server's loadBalancer
                hostname, which nodes check against the cluster's own CA
              rule: '!has(self.services) || self.services.all(s, s.service != ''APIServer''
                || !s.servicePublishingStrategy.?loadBalancer.hostname.hasValue()
                || !self.?configuration.apiServer.servingCerts.namedCertificates.hasValue()
                || self.configuration.apiServer.servingCerts.namedCertificates.all(c,
                !has(c.names) || !(s.servicePublishingStrategy.loadBalancer.hostname
                in c.names)))'
          status:
            description: The observed state of the control plane.
            properties:
              conditions:
                description: Available, RollingOut, Progressing, Degraded, Paused
                  and Movable.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              externalManagedControlPlane:
                description: True, since no Machine is part of the control plane.
                type: boolean
              initialization:
                description: How far the first start has come.
                properties:
                  controlPlaneInitialized:
                    description: True once the API server has been available.
                    type: boolean
                type: object
              kubeConfig:
                description: The Secret with an administrator's kubeconfig, under
                  the key kubeconfig.
                properties:
                  name:
                    default: ""
                    description: |-
                      Name of the referent.
                      This field is effectively required, but due to backwards compatibility is
                      allowed to be empty. Instances of this type with an empty value here are
                      almost certainly wrong.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              observedGeneration:
                description: The generation that this is about.
                format: int64
                type: integer
              version:
                description: The version of Kubernetes that runs. During an upgrade
                  it is the old one.
                type: string
              versions:
                description: The same, as a list.
                items:
                  description: StatusVersion groups version-related status information.
                  properties:
                    replicas:
                      description: replicas is the number of replicas at this version.
                      format: int32
                      minimum: 1
                      type: integer
                    version:
                      description: version is the Kubernetes version.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - version
                  type: object
                maxItems: 1
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
