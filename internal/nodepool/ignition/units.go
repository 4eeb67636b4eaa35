package ignition

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"
	igntypes "github.com/coreos/ignition/v2/config/v3_2/types"
	"k8s.io/utils/ptr"

	"github.com/hangar-project/hangar/internal/lib/systemd"
)

// RuntimeUnits are the container runtimes that a node may have.
func RuntimeUnits() []string { return []string{"containerd.service", "crio.service"} }

func service(name, description, needs string, own ...*unit.UnitOption) igntypes.Unit {
	return igntypes.Unit{Name: name, Enabled: new(true), Contents: unitText(slices.Concat([]*unit.UnitOption{
		unit.NewUnitOption("Unit", "Description", description),
		unit.NewUnitOption("Unit", "Wants", needs),
		unit.NewUnitOption("Unit", "After", needs),
		unit.NewUnitOption("Unit", "StartLimitIntervalSec", "0"),
	}, own, []*unit.UnitOption{
		unit.NewUnitOption("Service", "EnvironmentFile", "-"+ProxyFile),
		unit.NewUnitOption("Service", "Restart", "always"),
		unit.NewUnitOption("Service", "RestartSec", "2"),
		unit.NewUnitOption("Install", "WantedBy", "multi-user.target"),
	})...)}
}

func agentUnit() igntypes.Unit {
	return service(AgentUnit, "Hangar's node agent", "network-online.target "+strings.Join(RuntimeUnits(), " "),
		unit.NewUnitOption("Service", "Type", "notify"),
		unit.NewUnitOption("Service", "ExecStart", AgentProgram+" internal node"))
}

func units(proxied bool) []igntypes.Unit {
	all := []igntypes.Unit{
		agentUnit(),
		// The agent first tells the kubelet what it finds on this machine.
		service(KubeletUnit, "Kubernetes' kubelet", AgentUnit,
			unit.NewUnitOption("Service", "EnvironmentFile", "-"+FlagsFile),
			unit.NewUnitOption("Service", "ExecStart", KubeletProgram+" "+strings.Join(KubeletArgs(), " ")+" $KUBELET_FLAGS")),
	}
	for _, name := range RuntimeUnits() {
		if proxied {
			all = append(all, igntypes.Unit{Name: name, Dropins: []igntypes.Dropin{
				{Name: "50-hangar-proxy.conf", Contents: unitText(unit.NewUnitOption("Service", "EnvironmentFile", "-"+ProxyFile))},
			}})
		}
	}
	return all
}

// enablingLinks are those that `systemctl enable` would make. Ignition only writes a preset, which systemd skips on an
// image whose machine-id is empty.
func enablingLinks(all []igntypes.Unit) (links []igntypes.Link) {
	suffixes := map[string]string{"WantedBy": ".wants", "RequiredBy": ".requires"}
	for _, u := range all {
		if !ptr.Deref(u.Enabled, false) || u.Contents == nil || strings.Contains(u.Name, "@.") {
			continue
		}
		options, _ := unit.DeserializeOptions(strings.NewReader(*u.Contents)) // Ignition's parser has accepted it
		for _, option := range options {
			if option.Section != "Install" || suffixes[option.Name] == "" {
				continue
			}
			for target := range strings.FieldsSeq(option.Value) {
				links = append(links, igntypes.Link{
					Node:          igntypes.Node{Path: path.Join(UnitDir, target+suffixes[option.Name], u.Name), Overwrite: new(true)},
					LinkEmbedded1: igntypes.LinkEmbedded1{Target: path.Join(UnitDir, u.Name)},
				})
			}
		}
	}
	return links
}

func unitText(options ...*unit.UnitOption) *string {
	return new(string(systemd.UnitText(options...)))
}

// environmentFile quotes as systemd reads: inside double quotes only these four characters mean
// anything, and a newline is part of the value.
func environmentFile(variables []string) []byte {
	var text bytes.Buffer
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		fmt.Fprintf(&text, "%s=\"%s\"\n", name, escape.Replace(value))
	}
	return text.Bytes()
}
