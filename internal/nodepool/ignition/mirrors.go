package ignition

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_2/types"
	toml "github.com/pelletier/go-toml/v2"

	"github.com/hangar-project/hangar/internal/release/registry"
)

// containerdHosts is a hosts.toml of containerd.
type containerdHosts struct {
	Server string                    `toml:"server,omitempty"`
	Hosts  map[string]containerdHost `toml:"host"`
}

type containerdHost struct {
	Capabilities []string `toml:"capabilities"`
}

// registriesConf is the registries.conf of CRI-O and podman.
type registriesConf struct {
	Registries []registryEntry `toml:"registry"`
}

type registryEntry struct {
	Prefix   string        `toml:"prefix"`
	Location string        `toml:"location,omitempty"`
	Blocked  bool          `toml:"blocked,omitempty"`
	Mirrors  []mirrorEntry `toml:"mirror"`
}

type mirrorEntry struct {
	Location string `toml:"location"`
	For      string `toml:"pull-from-mirror"`
}

// mirrorFiles configures both runtimes, since a pool's machines may have either.
func mirrorFiles(rules registry.Mirrors) (files []igntypes.File, err error) {
	if len(rules) == 0 {
		return nil, nil
	}
	const agent = "http://" + MirrorAddress
	hosts, sources := map[string]containerdHosts{}, map[string]registryEntry{}
	for _, rule := range rules {
		entry := sources[rule.Source]
		entry.Prefix, entry.Location, entry.Blocked = rule.Source, rule.Source, entry.Blocked || rule.NeverContactSource
		for _, mirror := range rule.Mirrors {
			kind := map[[2]bool]string{{true, false}: "digest-only", {false, true}: "tag-only"}[[2]bool{rule.ByDigest, rule.ByTag}]
			entry.Mirrors = append(entry.Mirrors, mirrorEntry{Location: mirror, For: cmp.Or(kind, "all")})
		}
		host, _, _ := strings.Cut(rule.Source, "/")
		if strings.HasPrefix(host, "*") {
			host, entry.Location = "_default", ""
		}
		config := hosts[host]
		config.Hosts = map[string]containerdHost{agent: {Capabilities: []string{"pull", "resolve"}}}
		// containerd can shut off only a whole host.
		if rule.NeverContactSource && rule.Source == host {
			config.Server = agent
		}
		hosts[host], sources[rule.Source] = config, entry
	}
	add := func(at string, value any) {
		text, marshalErr := toml.Marshal(value)
		files, err = append(files, file(at, 0o644, text)), errors.Join(err, marshalErr)
	}
	for _, host := range slices.Sorted(maps.Keys(hosts)) {
		add(path.Join(ContainerdHosts, host, "hosts.toml"), hosts[host])
	}
	var conf registriesConf
	for _, source := range slices.Sorted(maps.Keys(sources)) {
		conf.Registries = append(conf.Registries, sources[source])
	}
	add(RegistriesFile, conf)
	return files, err
}
