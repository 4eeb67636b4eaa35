package ignition

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_2/types"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// cloudConfig has the parts of cloud-init's format that are used here.
type cloudConfig struct {
	Files    []cloudFile `json:"write_files"`
	Commands [][]string  `json:"runcmd"`
}

type cloudFile struct {
	Path        string `json:"path"`
	Permissions string `json:"permissions"`
	Encoding    string `json:"encoding"`
	Content     []byte `json:"content"`
}

// joinDir is gone after a reboot, with the token in it.
const joinDir = "/run/hangar-join"

// joinScript has a stock cloud image, or one that was built for kubeadm, run `hangar join`. Its last file tells a
// provider of Cluster API that all went well.
const joinScript = `#!/bin/sh
set -eu
cd ` + joinDir + `
for package in containerd iptables curl; do
	if command -v $package >/dev/null || { [ $package = containerd ] && command -v crio >/dev/null; }; then
		continue
	elif command -v apt-get >/dev/null; then
		apt-get -qq update
		DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install $package
	else
		dnf -qy install $package
	fi
done
if [ -d /run/systemd/system ]; then
	systemctl enable --now containerd || systemctl enable --now crio
	systemctl disable --now kubelet 2>/dev/null || true
	rm -f /usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf /etc/systemd/system/kubelet.service.d/10-kubeadm.conf
fi
mkdir -p /opt/hangar/bin
tries=0
until curl --silent --show-error --fail --config curlrc --output ` + AgentProgram + `; do
	tries=$((tries + 1))
	[ $tries -lt 600 ]
	sleep 2
done
chmod 755 ` + AgentProgram + `
# The control plane may restart in the middle of a download, and nobody is here to try again.
tries=0
until ` + AgentProgram + ` join --timeout=20m --ignition=user-data.ign; do
	tries=$((tries + 1))
	[ $tries -lt 8 ]
	sleep 15
done
mkdir -p /run/cluster-api
echo success >/run/cluster-api/bootstrap-success.complete
`

// CloudConfig wraps user data that points at the ignition server for a machine that has cloud-init in place of Ignition.
func CloudConfig(userData []byte) ([]byte, error) {
	config, err := Parse(userData)
	if err != nil {
		return nil, err
	}
	curlrc, ca, err := agentRequest(config)
	if err != nil {
		return nil, err
	}
	file := func(name string, content []byte) cloudFile {
		return cloudFile{Path: joinDir + "/" + name, Permissions: "0600", Encoding: "b64", Content: content}
	}
	text, err := yaml.Marshal(cloudConfig{
		Files: []cloudFile{
			file("user-data.ign", userData), file("ca.crt", ca), file("curlrc", curlrc), file("join", []byte(joinScript)),
		},
		Commands: [][]string{{"sh", joinDir + "/join"}},
	})
	return append([]byte("#cloud-config\n"), text...), err
}

// agentRequest returns the configuration with which curl fetches the agent, so that the token is in no argument.
func agentRequest(config igntypes.Config) (curlrc, ca []byte, _ error) {
	merge := config.Ignition.Config.Merge
	if len(merge) != 1 || merge[0].Source == nil {
		return nil, nil, errors.New("the user data points at no ignition server")
	}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)
	option := func(name, value string) {
		if value != "" {
			curlrc = fmt.Appendf(curlrc, "%s = \"%s\"\n", name, escape.Replace(value))
		}
	}
	header, err := merge[0].HTTPHeaders.Parse()
	if err != nil {
		return nil, nil, err
	}
	proxy := ProxyOf(config)
	option("url", strings.TrimSuffix(*merge[0].Source, PayloadPath)+AgentPath)
	option("header", "Authorization: "+header.Get("Authorization"))
	option("cacert", "ca.crt")
	option("proxy", proxy.HTTPS)
	option("noproxy", strings.Join(proxy.Except, ","))
	for _, authority := range config.Ignition.Security.TLS.CertificateAuthorities {
		content, err := Content(authority)
		if err != nil {
			return nil, nil, err
		}
		ca = slices.Concat(ca, content, []byte("\n"))
	}
	return curlrc, ca, nil
}

// InFormat returns user data as it is, or for cloud-init.
func InFormat(userData []byte, format v1beta1.BootstrapFormat) ([]byte, error) {
	if format == v1beta1.FormatCloudConfig {
		return CloudConfig(userData)
	}
	return userData, nil
}
