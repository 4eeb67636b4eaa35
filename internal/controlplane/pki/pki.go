// Package pki makes and renews one control plane's authorities, certificates and keys.
package pki

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash/fnv"
	"slices"
	"time"
)

// An Authority is a CA with one purpose. Each control plane has its own of each.
type Authority string

// The authorities. Keeping them apart lets one be replaced without touching what the others signed.
const (
	ServingCA        Authority = "serving"         // the control plane's servers
	ComponentCA      Authority = "component"       // its components, as clients of the API server
	AdminCA          Authority = "admin"           // administrators' kubeconfigs
	ClientRequestCA  Authority = "client-request"  // client certificates asked for through the API
	KubeletServingCA Authority = "kubelet-serving" // kubelets, as servers
	FrontProxyCA     Authority = "front-proxy"     // the API server, as a client of aggregated servers
	EtcdCA           Authority = "etcd"            // etcd and its clients
	EtcdPeerCA       Authority = "etcd-peer"       // etcd's members among themselves
)

func authorities() []Authority {
	return []Authority{ServingCA, ComponentCA, AdminCA, ClientRequestCA, KubeletServingCA, FrontProxyCA, EtcdCA, EtcdPeerCA}
}

// An Identity names a certificate by who holds it.
type Identity string

// The identities.
const (
	APIServer                Identity = "kube-apiserver"
	APIServerToEtcd          Identity = "kube-apiserver-etcd-client"
	APIServerToKubelet       Identity = "kube-apiserver-kubelet-client"
	FrontProxy               Identity = "front-proxy-client"
	ControllerManager        Identity = "kube-controller-manager"
	ControllerManagerServing Identity = "kube-controller-manager-serving"
	Scheduler                Identity = "kube-scheduler"
	SchedulerServing         Identity = "kube-scheduler-serving"
	Etcd                     Identity = "etcd"
	EtcdPeer                 Identity = "etcd-peer"
	Konnectivity             Identity = "konnectivity-server"
	KonnectivityServing      Identity = "konnectivity-server-serving"
	IgnitionServing          Identity = "ignition-server"
	Authenticator            Identity = "kube-apiserver-authenticator"
	Admin                    Identity = "admin"
	Operator                 Identity = "operator"
)

// The users that the guest's RBAC knows some of them as.
const (
	OperatorUser     = "system:hangar"
	APIServerUser    = "system:kube-apiserver"
	KonnectivityUser = "system:konnectivity-server"
)

// A Pair is a certificate and its key, as PEM.
type Pair struct{ Cert, Key []byte }

// PEM joins the two, so that a process that reloads them never sees one without the other.
func (p Pair) PEM() []byte { return slices.Concat(p.Cert, p.Key) }

// An EncryptionKey encrypts Secrets in etcd. Its name is stored with each value that it encrypted.
type EncryptionKey struct {
	Name   string `json:"name"`
	Secret []byte `json:"secret"`
	// KMS, if set, encrypts Secrets in place of Secret, which then serves only OpenShift's Routes.
	KMS KMSKey `json:"kms,omitzero"`
}

// A KMSKey is one that AWS KMS holds, with the role that may use it.
type KMSKey struct {
	ARN    string `json:"arn"`
	Region string `json:"region"`
	Role   string `json:"role"`
}

// UsesKMS reports whether a Secret may be under a key of a KMS.
func UsesKMS(keyring []EncryptionKey) bool {
	return slices.ContainsFunc(keyring, func(k EncryptionKey) bool { return k.KMS.ARN != "" })
}

// PKI is all the key material of one control plane. Certificates can be issued again; the rest cannot.
type PKI struct {
	Authorities map[Authority]Pair
	// SigningKey signs service-account tokens. It may be the user's own.
	SigningKey []byte
	// Keyring's first key encrypts. The others may still be needed to read.
	Keyring      []EncryptionKey
	Certificates map[Identity]Pair
	// SignIn is nil unless the cluster has had an OAuth server.
	SignIn *SignIn
	Rotation
}

// AuthorityLifetime is how long a CA lasts.
const AuthorityLifetime = 10 * 365 * 24 * time.Hour

// New makes the authorities and keys of the control plane with this ID.
func New(id string, now time.Time) (*PKI, error) {
	p := &PKI{Authorities: map[Authority]Pair{}, Certificates: map[Identity]Pair{}}
	var err error
	for _, a := range authorities() {
		if p.Authorities[a], err = newAuthority(id, a, now); err != nil {
			return nil, err
		}
	}
	if _, p.SigningKey, err = newKey(); err != nil {
		return nil, err
	}
	p.EncryptWith(NewEncryptionKey())
	return p, nil
}

// EncryptWith makes secret the key that encrypts, and keeps the earlier ones for reading.
func (p *PKI) EncryptWith(secret []byte) {
	key := *p.DecryptWith(secret)
	others := slices.DeleteFunc(slices.Clone(p.Keyring), func(k EncryptionKey) bool { return k.Name == key.Name })
	p.Keyring = append([]EncryptionKey{key}, others...)
}

// DecryptWith adds a key for reading, and returns its place in the keyring.
func (p *PKI) DecryptWith(secret []byte) *EncryptionKey {
	key := namedKey(secret)
	i := slices.IndexFunc(p.Keyring, func(k EncryptionKey) bool { return k.Name == key.Name })
	if i < 0 {
		i = len(p.Keyring)
		p.Keyring = append(p.Keyring, key)
	}
	return &p.Keyring[i]
}

// HyperShiftKey is a key under the name that HyperShift stores with each value that it encrypted.
func HyperShiftKey(secret []byte) EncryptionKey {
	sum := fnv.New32()
	sum.Write(secret)
	return EncryptionKey{Name: fmt.Sprint("key-", sum.Sum32()), Secret: secret}
}

func namedKey(secret []byte) EncryptionKey {
	sum := sha256.Sum256(secret)
	return EncryptionKey{Name: "key-" + hex.EncodeToString(sum[:8]), Secret: secret}
}

// Trust returns the certificates of some authorities as one PEM bundle: during a rotation, the old and the new.
func (p *PKI) Trust(authorities ...Authority) []byte {
	var bundle []byte
	for _, a := range authorities {
		bundle = slices.Concat(bundle, p.Authorities[a].Cert, p.Others[a].Cert)
	}
	return bundle
}
