package ignition

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"io"
	"os"
	"slices"

	igntypes "github.com/coreos/ignition/v2/config/v3_2/types"
	"github.com/klauspost/compress/gzip"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"
)

// A Delivery is what one fetch adds to its pool's configuration. None of it rolls a node.
type Delivery struct {
	// Kubelet and Agent are the SHA-256 of programs that the server has. Either may be empty.
	Kubelet, Agent string
	// Authorization, if the fetch had one, opens the programs too.
	Authorization string
	// BootstrapToken is for a machine that is yet to join.
	BootstrapToken string
	// Taints are on a node from the moment it registers.
	Taints []corev1.Taint
	// Hostname, if set, is what a machine that joins is to call itself.
	Hostname string
	// ExternalCloud has the kubelet of a machine that joins leave its addresses and its zone to a cloud controller.
	ExternalCloud bool
	// gap, if set, stands with a program's digest where its content is to go.
	gap string
}

// DeliveredPaths are the files that a Delivery may add.
func DeliveredPaths() []string {
	return []string{KubeletProgram, AgentProgram, BootstrapFile, taintsFile, ExternalCloudFile}
}

const taintsFile = KubeletDropIns + "/20-taints.conf"

// Payload completes a rendered configuration, which it leaves as it is.
func (d Delivery) Payload(rendered Rendered, c Cluster) ([]byte, error) {
	taints, err := json.Marshal(struct {
		metav1.TypeMeta `json:",inline"`
		Taints          []corev1.Taint `json:"registerWithTaints,omitempty"`
	}{KubeletKind(), d.Taints})
	files := append(slices.Clone(rendered.Storage.Files), file(rendered.taintsFile, 0o644, taints))
	if d.Kubelet != "" {
		files = append(files, d.program(c, KubeletProgram, d.Kubelet))
	}
	if d.Agent != "" {
		files = append(files, d.program(c, AgentProgram, d.Agent))
	}
	if d.BootstrapToken != "" && d.Hostname != "" {
		files = append(files, file(HostnameFile, 0o644, []byte(d.Hostname+"\n")))
	}
	if d.BootstrapToken != "" && d.ExternalCloud {
		files = append(files, file(ExternalCloudFile, 0o644, nil))
	}
	if d.BootstrapToken != "" && err == nil {
		const name = "bootstrap"
		cluster := clientcmdv1.Cluster{Server: "https://" + c.API, CertificateAuthority: CAFile}
		if c.RunsOperators {
			// The kubelet copies this into its own kubeconfig, which pods read that mount no other file of the machine.
			cluster.CertificateAuthority, cluster.CertificateAuthorityData = "", c.ServingCA
		}
		var kubeconfig []byte
		kubeconfig, err = yaml.Marshal(clientcmdv1.Config{
			APIVersion: "v1", Kind: "Config", CurrentContext: name,
			Clusters:  []clientcmdv1.NamedCluster{{Name: name, Cluster: cluster}},
			AuthInfos: []clientcmdv1.NamedAuthInfo{{Name: name, AuthInfo: clientcmdv1.AuthInfo{Token: d.BootstrapToken}}},
			Contexts:  []clientcmdv1.NamedContext{{Name: name, Context: clientcmdv1.Context{Cluster: name, AuthInfo: name}}},
		})
		files = append(append(files, rendered.firstBoot...), file(rendered.bootstrapFile, 0o600, kubeconfig))
		rendered.Storage.Links = slices.Concat(rendered.Storage.Links, rendered.enablingLinks)
	}
	if rendered.Storage.Files = files; err != nil {
		return nil, err
	}
	return json.Marshal(rendered.Config)
}

func (d Delivery) program(c Cluster, at, sha256 string) igntypes.File {
	f := file(at, 0o755, nil)
	f.Contents = igntypes.Resource{Source: new("https://" + c.Ignition + ProgramsPath + sha256), Verification: igntypes.Verification{Hash: new("sha256-" + sha256)}}
	if d.gap != "" {
		f.Contents.Source, f.Contents.Compression = new("data:;base64,"+d.gap+sha256+d.gap), new("gzip")
	} else if d.Authorization != "" {
		f.Contents.HTTPHeaders = igntypes.HTTPHeaders{{Name: "Authorization", Value: &d.Authorization}}
	}
	return f
}

// WriteWhole is Payload with the programs inside, which are read from some paths, by digest, as they are written.
func (d Delivery) WriteWhole(to io.Writer, rendered Rendered, c Cluster, paths map[string]string) error {
	d.gap = rand.Text()
	payload, err := d.Payload(rendered, c)
	for i, part := range bytes.Split(payload, []byte(d.gap)) {
		if err != nil {
			break
		} else if i%2 == 0 {
			_, err = to.Write(part)
		} else {
			err = writePacked(to, paths[string(part)])
		}
	}
	return err
}

func writePacked(to io.Writer, path string) error {
	program, err := os.Open(path)
	if err != nil {
		return err
	}
	defer program.Close()
	buffered := bufio.NewWriterSize(to, 1<<18)
	encoded := base64.NewEncoder(base64.StdEncoding, buffered)
	packed := gzip.NewWriter(encoded)
	_, err = io.Copy(packed, program)
	return cmp.Or(err, packed.Close(), encoded.Close(), buffered.Flush())
}
