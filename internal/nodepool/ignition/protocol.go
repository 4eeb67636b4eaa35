package ignition

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net"

	igntypes "github.com/coreos/ignition/v2/config/v3_2/types"

	"github.com/hangar-project/hangar/internal/lib/splice"
)

// The ignition server's paths. PayloadPath is HyperShift's.
const (
	PayloadPath = "/ignition"
	// ProgramsPath is followed by a program's SHA-256.
	ProgramsPath = "/programs/"
	// AgentPath is the pool's node agent, for a machine that does not know its digest.
	AgentPath = ProgramsPath + "agent"
	// NodePath is deleted by a node that leaves.
	NodePath = "/node"
)

// The headers that Hangar adds to HyperShift's protocol.
const (
	// PreviewHeader asks for a payload with no bootstrap credential, and counts as no machine's fetch.
	PreviewHeader = "Hangar-Preview"
	// NodeHeader gives the name that a machine means to join under.
	NodeHeader = "Hangar-Node"
	// HostnameHeader asks for that name as the machine's, by one that gets nothing of its user data but the headers.
	HostnameHeader = "Hangar-Set-Hostname"
)

// Bearer is the Authorization header for a token.
func Bearer(token string) string { return "Bearer " + base64.StdEncoding.EncodeToString([]byte(token)) }

// UserData is the small config that has a machine fetch the real one. pool is its namespace and name.
func UserData(c Cluster, pool, hash, token string) ([]byte, error) {
	header := igntypes.Ignition{
		Version: igntypes.MaxVersion.String(),
		Config: igntypes.IgnitionConfig{Merge: []igntypes.Resource{{
			Source:      new("https://" + c.Ignition + PayloadPath),
			HTTPHeaders: igntypes.HTTPHeaders{{Name: "Authorization", Value: new(Bearer(token))}, {Name: "NodePool", Value: &pool}, {Name: "TargetConfigVersionHash", Value: &hash}},
		}}},
		Proxy:    c.Proxy.forIgnition(),
		Security: igntypes.Security{TLS: igntypes.TLS{CertificateAuthorities: []igntypes.Resource{Inline(c.ServingCA)}}},
	}
	return json.Marshal(igntypes.Config{Ignition: header})
}

// WithToken returns the same user data with another token.
func WithToken(userData []byte, token string) ([]byte, error) {
	config, err := Parse(userData)
	for _, merge := range config.Ignition.Config.Merge {
		for i, header := range merge.HTTPHeaders {
			if header.Name == "Authorization" {
				merge.HTTPHeaders[i].Value = new(Bearer(token))
			}
		}
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(config)
}

// Relay connects to the ignition server for one control plane. All share that server, and a worker
// that dials an address sends no name, so a first line says whose certificate to show. It opens nothing.
func Relay(ctx context.Context, server, id string) (net.Conn, error) {
	conn, err := splice.Dial(ctx, server)
	if err != nil {
		return nil, err
	}
	if _, err := io.WriteString(conn, id+"\n"); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// A Relayed is the server's end of a connection from Relay.
type Relayed struct {
	net.Conn
	// ID is known after the first Read.
	ID    string
	begun bool
}

func (r *Relayed) Read(p []byte) (int, error) {
	const longestID = 32
	for letter := make([]byte, 1); !r.begun; {
		if _, err := io.ReadFull(r.Conn, letter); err != nil {
			return 0, err
		} else if r.begun = letter[0] == '\n'; r.begun {
			break
		} else if r.ID += string(letter); len(r.ID) > longestID {
			return 0, errors.New("the connection names no control plane")
		}
	}
	return r.Conn.Read(p)
}

// The annotations through which a Node's agent and Hangar talk.
const (
	// DesiredAnnotation asks the agent to apply the configuration with that hash.
	DesiredAnnotation = "hangar.dev/desired-config"
	// CurrentAnnotation is the hash that it has applied, and FailureAnnotation why it could not.
	CurrentAnnotation = "hangar.dev/current-config"
	FailureAnnotation = "hangar.dev/config-failure"
	// ShapeAnnotation and TrustAnnotation name the two parts of what it has applied.
	ShapeAnnotation = "hangar.dev/current-shape"
	TrustAnnotation = "hangar.dev/current-trust"
	// CgroupV1Annotation is on a Node whose machine has cgroups of version 1, and no setting of its own that allows them.
	CgroupV1Annotation = "hangar.dev/cgroup-v1"
	// RebootRequiredAnnotation has the ID of a boot that the agent wants to end, and RebootAnnotation lets it.
	RebootRequiredAnnotation = "hangar.dev/reboot-required"
	RebootAnnotation         = "hangar.dev/reboot"
)
