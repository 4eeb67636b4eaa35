package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/hangar-project/hangar/internal/controlplane/backup"
)

// recipientsFlag is --backup-recipient. It is nil until it is given, and an empty value leaves it empty.
type recipientsFlag []string

func (f *recipientsFlag) addTo(flags *pflag.FlagSet) {
	flags.StringArrayVar((*[]string)(f), "backup-recipient", nil,
		"a public `key` of age for the backups that name none; repeatable and remembered (default: that of your own backup key)")
}

func (f recipientsFlag) keys() (keys []string) {
	for _, key := range f {
		key = strings.TrimSpace(key)
		if key != "" {
			keys = append(keys, key)
		}
	}
	return keys
}

// check comes after the parsing of flags, whose errors would quote a private key that was given by mistake.
func (f recipientsFlag) check() error {
	if _, err := backup.ParseRecipients(f.keys()); err != nil {
		return misuse("--backup-recipient: %w", err)
	}
	return nil
}

func (f recipientsFlag) apply(to *backup.DefaultRecipients) {
	if f != nil {
		to.Keys = f.keys()
		to.Given = len(to.Keys) > 0
	}
}

// withOwnKey adds the public half of this user's backup key to some recipients, unless they have it. It makes that key
// if there is none, and then says so.
func withOwnKey(recipients []string, p *progress) ([]string, error) {
	file, err := backup.UserKeyFile()
	if err != nil {
		return nil, err
	}
	made, err := file.Create()
	if err != nil {
		return nil, err
	}
	if made {
		p.stop()
		fmt.Fprintf(p.out,
			"Backups are encrypted to a new key, %s\n"+
				"  Keep a copy away from this machine: without it they cannot be restored.\n",
			file)
	}
	own, err := file.Recipients()
	if err != nil {
		return nil, err
	}
	if overlap(own, recipients) {
		return recipients, nil
	}
	all := append(slices.Clone(recipients), own[0])
	if _, err := backup.ParseRecipients(all); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return all, nil
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(key string) bool { return slices.Contains(b, key) })
}

// addOwnKey ensures that this user can restore a management side's backups. If there can be no key, as for a
// service's user with no home directory, Hangar runs all the same.
func addOwnKey(to *backup.DefaultRecipients, p *progress) {
	if to.Given {
		return
	}
	keys, err := withOwnKey(to.Keys, p)
	switch {
	case err == nil:
		to.Keys = keys
	case len(to.Keys) == 0:
		p.warn("there is no key for backups, so those that name no recipient will fail: %v\n"+
			"  give --backup-recipient, or set XDG_CONFIG_HOME", err)
	default:
		p.warn("backups are encrypted to %s, and your own key cannot be read: %v", strings.Join(to.Keys, ", "), err)
	}
}

// ensureInstallKey gives an installation the key of its first administrator. A later one changes nothing: each run of a
// CI job would add a key, and replacing the key would lock the first one out.
func ensureInstallKey(to *backup.DefaultRecipients, p *progress) {
	if len(to.Keys) == 0 {
		addOwnKey(to, p)
		return
	}
	var own []string
	if file, err := backup.UserKeyFile(); err == nil {
		own, _ = file.Recipients() // one that cannot be read opens nothing
	}
	if !to.Given && !overlap(own, to.Keys) {
		p.warn("backups are encrypted to %s, whose private key you do not have\n"+
			"  get it from whoever first ran `hangar install`, or name all recipients with --backup-recipient",
			strings.Join(to.Keys, ", "))
	}
}
