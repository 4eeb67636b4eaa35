package cli

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/test/framework"
)

func TestWhoCanReadAManagementSidesBackups(t *testing.T) {
	other := framework.Must(age.GenerateX25519Identity())(t).Recipient().String()
	inherited := backup.DefaultRecipients{Keys: []string{other}}
	given := backup.DefaultRecipients{Keys: []string{other}, Given: true}
	const own, keep = "own", "Keep a copy"
	for name, tc := range map[string]struct {
		command    func(*backup.DefaultRecipients, *progress)
		remembered backup.DefaultRecipients
		flag       recipientsFlag
		homeless   bool
		want       []string
		says       string
	}{
		"the first up makes a key":                  {command: addOwnKey, want: []string{own}, says: keep},
		"the first install makes a key":             {command: ensureInstallKey, want: []string{own}, says: keep},
		"up adds a key for one that was lost":       {command: addOwnKey, remembered: inherited, want: []string{other, own}, says: keep},
		"a second administrator changes nothing":    {command: ensureInstallKey, remembered: inherited, want: []string{other}, says: "you do not have"},
		"up leaves keys that were given":            {command: addOwnKey, remembered: given, want: []string{other}},
		"install leaves keys that were given":       {command: ensureInstallKey, remembered: given, want: []string{other}},
		"the flag needs no configuration directory": {command: addOwnKey, flag: recipientsFlag{other}, homeless: true, want: []string{other}},
		"an empty flag goes back to the own key":    {command: addOwnKey, remembered: given, flag: recipientsFlag{""}, want: []string{own}, says: keep},
		"a user with no home directory is told":     {command: addOwnKey, homeless: true, says: "--backup-recipient"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("HOME", "")
			t.Setenv("XDG_CONFIG_HOME", t.TempDir())
			if tc.homeless {
				t.Setenv("XDG_CONFIG_HOME", "")
			}
			var said bytes.Buffer
			got := tc.remembered
			tc.flag.apply(&got)
			tc.command(&got, newProgress(&said))
			tc.command(&got, newProgress(&said))

			if i := slices.Index(tc.want, own); i >= 0 {
				tc.want[i] = framework.Must(framework.Must(backup.UserKeyFile())(t).Recipients())(t)[0]
			}
			if !slices.Equal(got.Keys, tc.want) {
				t.Errorf("got %v, want %v", got.Keys, tc.want)
			}
			framework.Contains(t, said.String(), tc.says)
			if tc.says == "" && said.Len() > 0 || strings.Count(said.String(), keep) > 1 {
				t.Errorf("it says too much:\n%s", &said)
			}
		})
	}
}
