//go:build linux

package localnode

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"
)

// kubeProxyPatch has kube-proxy leave alone the kernel's settings, which a node may not touch, and go through nftScript.
const kubeProxyPatch = `{"mode": "nftables", "oomScoreAdj": 0,
	"conntrack": {"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"}}`

// nftScript splits a large transaction, which has a command on each line. In a user namespace the kernel takes only
// about 200 KiB at once, which the rules of some dozen Services exceed.
const nftScript = `#!/bin/sh
[ "$*" = "-f -" ] || exec %[1]s "$@"
exec split --lines=200 --filter='%[1]s -f -'
`

// RunKubeProxy becomes the kube-proxy of a version, with its configuration fitted to a local node.
func RunKubeProxy(ctx context.Context, version string, args []string, log *slog.Logger) error {
	const configFlag, fitted, scripts = "--config=", "/kube-proxy.json", "/scripts"
	binary := filepath.Join(programsDir, KubeProxyProgram(version))
	// After an upgrade the pod may come before its binary.
	err := wait.PollUntilContextCancel(ctx, 2*time.Second, true, func(context.Context) (bool, error) {
		missing := unix.Access(binary, unix.X_OK)
		if missing != nil {
			log.Info("waiting for Hangar to get kube-proxy", "version", version)
		}
		return missing == nil, nil
	})
	if err != nil {
		return err
	}
	for i, arg := range args {
		if file, found := strings.CutPrefix(arg, configFlag); found {
			if err := fitKubeProxyConfig(file, fitted); err != nil {
				return fmt.Errorf("%s: %w", file, err)
			}
			args[i] = configFlag + fitted
		}
	}
	nft, err := findProgram("nft")
	if err != nil {
		return err
	}
	err = errors.Join(writeFile(scripts+"/nft", 0o755, fmt.Sprintf(nftScript, nft)), os.Setenv("PATH", scripts+":"+systemPath))
	if err != nil {
		return err
	}
	return unix.Exec(binary, append([]string{"kube-proxy"}, args...), os.Environ())
}

func fitKubeProxyConfig(from, to string) error {
	config, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if config, err = yaml.YAMLToJSON(config); err != nil {
		return err
	}
	if config, err = jsonpatch.MergePatch(config, []byte(kubeProxyPatch)); err != nil {
		return err
	}
	return os.WriteFile(to, config, 0o600)
}
