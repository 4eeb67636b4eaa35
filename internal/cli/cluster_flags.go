package cli

import (
	"cmp"
	goruntime "runtime"
	"time"

	"github.com/spf13/pflag"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release"
)

// clusterFlags are hcp's flags for a new cluster.
type clusterFlags struct {
	target

	releaseImage, releaseStream, kubernetesVersion string
	infraID, featureSet, pausedUntil, arch         string
	fips, versionCheck                             bool
	annotations, labels                            []string

	baseDomain, baseDomainPrefix, externalDNSDomain, apiDNSName string
	apiAddress, networkType                                     string
	serviceCIDRs, clusterCIDRs, machineCIDRs                    []string
	loadBalancer, dualStack, allocateNodeCIDRs, noMultiNetwork  bool
	mtu                                                         int32

	availability, infraAvailability, storageClass, storageSize, catalogPlacement string
	nodeSelector, podLabels                                                      map[string]string
	tolerations, enabledCapabilities, disabledCapabilities                       []string
	noDefaultCatalogs                                                            bool

	replicas                    int32
	upgradeType                 string
	autoRepair                  bool
	drainTimeout, detachTimeout time.Duration

	ttl, sleepAfter time.Duration
	asleep          bool
	deletionPolicy  string

	pullSecret, sshKey, trustBundle, imageContentSources string
	generateSSH                                          bool

	platform platformFlags
}

// newClusterFlags has every flag's default.
func newClusterFlags() *clusterFlags {
	f := &clusterFlags{platform: newPlatformFlags()}
	f.addClusterFlags(pflag.NewFlagSet("defaults", pflag.ContinueOnError))
	return f
}

// clusterFlagHeadings are those of `create cluster --help`, in order.
func clusterFlagHeadings() []string {
	return []string{
		"Release and identity", "Workers", platformHeading(v1beta1.LocalPlatform), "Lifetime", "Network", "Control plane",
		"Credentials and registries", platformHeading(v1beta1.OpenStackPlatform),
	}
}

func (f *clusterFlags) addClusterFlags(flags *pflag.FlagSet) {
	flagGroup(flags, "Release and identity", func() { f.addReleaseFlags(flags) })
	flagGroup(flags, "Network", func() { f.addNetworkFlags(flags) })
	flagGroup(flags, "Control plane", func() { f.addControlPlaneFlags(flags) })
	flagGroup(flags, "Workers", func() { f.addWorkerFlags(flags) })
	flagGroup(flags, "Lifetime", func() { f.addLifetimeFlags(flags) })
	flagGroup(flags, "Credentials and registries", func() { f.addFileFlags(flags) })
	f.platform.addClusterFlags(flags)
}

func (f *clusterFlags) addReleaseFlags(flags *pflag.FlagSet) {
	addReleaseFlag(flags, &f.releaseImage, "the release: a registry image, oci:DIR[:TAG] or builtin:VERSION")
	addKubernetesVersionFlag(flags, &f.kubernetesVersion,
		"the built-in release to use: a version, a minor such as 1.33, or latest (default: see \"hangar versions\")")
	flags.StringVar(&f.releaseStream, "release-stream", "", "not supported: name the release with --release-image")
	flags.BoolVar(&f.versionCheck, "version-check", false, "has no effect")
	flags.StringVar(&f.infraID, "infra-id", "", "the ID of the cluster's infrastructure (default: generated)")
	flags.StringVar(&f.featureSet, "feature-set", "", "OpenShift's feature set")
	flags.StringVar(&f.arch, "arch", "", "the workers' architecture (default: this machine's)")
	flags.BoolVar(&f.fips, "fips", false, "ask for FIPS mode, which Hangar refuses")
	flags.StringArrayVar(&f.annotations, "annotations", nil, "an annotation of the HostedCluster, as `key=value`; repeatable")
	flags.StringArrayVar(&f.labels, "labels", nil, "a label of the HostedCluster, as `key=value`; repeatable")
	flags.StringVar(&f.pausedUntil, "pausedUntil", "", "create it paused: true, or an RFC 3339 time")
}

func (f *clusterFlags) addNetworkFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.baseDomain, "base-domain", "", "the parent of the cluster's DNS domain")
	flags.StringVar(&f.baseDomainPrefix, "base-domain-prefix", "",
		`the label before the base domain; "none" for none (default: the cluster's name)`)
	f.addPublishingFlags(flags)
	flags.StringVar(&f.apiDNSName, "kas-dns-name", "", "an additional DNS name for the API server")
	flags.StringVar(&f.networkType, "network-type", "OVNKubernetes", "the pod network's implementation")
	flags.StringSliceVar(&f.serviceCIDRs, "service-cidr", nil,
		"the Services' range; repeatable (default "+string(v1beta1.DefaultServiceCIDR)+")")
	flags.StringSliceVar(&f.clusterCIDRs, "cluster-cidr", nil,
		"the pods' range; repeatable (default "+string(v1beta1.DefaultClusterCIDR)+")")
	flags.StringSliceVar(&f.machineCIDRs, "machine-cidr", nil, "the workers' range; repeatable")
	flags.BoolVar(&f.dualStack, "default-dual", false, "add IPv6 to the default ranges")
	flags.BoolVar(&f.allocateNodeCIDRs, "allocate-node-cidrs", false,
		"give each node a part of the pods' range; needs --network-type Other")
	flags.BoolVar(&f.noMultiNetwork, "disable-multi-network", false, "disable OpenShift's Multus")
	flags.Int32Var(&f.mtu, "ovn-kubernetes-mtu", 0, "the MTU of OVN-Kubernetes")
}

func (f *clusterFlags) addControlPlaneFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.availability, "control-plane-availability-policy", string(v1beta1.SingleReplica),
		"SingleReplica or HighlyAvailable")
	flags.StringVar(&f.infraAvailability, "infra-availability-policy", "",
		"SingleReplica or HighlyAvailable, for the services on the workers")
	flags.StringVar(&f.storageClass, "etcd-storage-class", "", "the storage class of etcd's volume")
	flags.StringVar(&f.storageSize, "etcd-storage-size", "8Gi", "the size of etcd's volume")
	flags.StringToStringVar(&f.nodeSelector, "node-selector", nil, "the node selector of control-plane pods")
	flags.StringToStringVar(&f.podLabels, "pods-labels", nil, "labels of control-plane pods")
	flags.StringArrayVar(&f.tolerations, "toleration", nil,
		"a toleration of control-plane pods, as key=K,operator=O,value=V,effect=E,tolerationSeconds=S; repeatable")
	flags.StringVar(&f.catalogPlacement, "olm-catalog-placement", "", "where operator catalogs run: management or guest")
	flags.BoolVar(&f.noDefaultCatalogs, "olm-disable-default-sources", false, "disable OpenShift's default catalogs")
	flags.StringSliceVar(&f.enabledCapabilities, "enable-cluster-capabilities", nil, "optional parts of the release to add")
	flags.StringSliceVar(&f.disabledCapabilities, "disable-cluster-capabilities", nil,
		"optional parts of the release to leave out")
}

func (f *clusterFlags) addWorkerFlags(flags *pflag.FlagSet) {
	flags.Int32Var(&f.replicas, "node-pool-replicas", 0, "the size of the first NodePool; a negative number makes none")
	flags.StringVar(&f.upgradeType, "node-upgrade-type", "", upgradeTypeUsage)
	flags.BoolVar(&f.autoRepair, "auto-repair", false, "replace unhealthy machines")
	flags.DurationVar(&f.drainTimeout, "node-drain-timeout", 0, "the longest that draining a node may take")
	flags.DurationVar(&f.detachTimeout, "node-volume-detach-timeout", 0, "the longest wait for a node's volumes to detach")
}

func (f *clusterFlags) addLifetimeFlags(flags *pflag.FlagSet) {
	flags.DurationVar(&f.ttl, "ttl", 0, "delete the cluster this long after its creation")
	flags.StringVar(&f.deletionPolicy, "deletion-policy", "", "Protect refuses the cluster's deletion (default Delete)")
	flags.BoolVar(&f.asleep, "asleep", false, "start nothing until the first client connects")
	flags.DurationVar(&f.sleepAfter, "sleep-after", 0, "sleep when no client has been connected for this long")
}

func (f *clusterFlags) addFileFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.pullSecret, "pull-secret", "", "a `file` with registry credentials")
	flags.StringVar(&f.sshKey, "ssh-key", "", "a `file` with the workers' authorized keys")
	flags.BoolVar(&f.generateSSH, "generate-ssh", false, "make an SSH key, and keep both halves in the Secret NAME-ssh-key")
	flags.StringVar(&f.trustBundle, "additional-trust-bundle", "", "a `file` with additional CAs to trust")
	flags.StringVar(&f.imageContentSources, "image-content-sources", "", "a `file` with a list of sources and their mirrors")
}

const upgradeTypeUsage = "InPlace or Replace (default: InPlace, and Replace where Hangar makes the machines)"

func (f *clusterFlags) addPublishingFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.externalDNSDomain, "external-dns-domain", "",
		"publish the API server as a Route, at api-NAME in this domain")
	flags.StringVar(&f.apiAddress, "external-api-server-address", "", "publish the API server on a node port at this address")
	flags.BoolVar(&f.loadBalancer, "expose-through-load-balancer", false, "publish the API server through a load balancer")
}

// release returns the release that the flags name, pinned as far as a name can be.
func (f *clusterFlags) release() (string, error) {
	switch {
	case f.releaseImage != "" && f.kubernetesVersion != "":
		return "", misuse("give --release-image or --kubernetes-version, not both")
	case f.releaseStream != "" && f.releaseImage == "":
		return "", misuse("--release-stream: Hangar does not look releases up; name one with --release-image")
	}
	flag := "--kubernetes-version"
	if f.releaseImage != "" {
		flag = "--release-image"
	}
	source, err := release.ParseSource(cmp.Or(f.releaseImage, release.BuiltinPrefix+cmp.Or(f.kubernetesVersion, f.defaultVersion())))
	if err != nil {
		return "", misuse("%s: %w", flag, err)
	}
	return source.String(), nil
}

func (f *clusterFlags) workerArch() string { return cmp.Or(f.arch, goruntime.GOARCH) }
