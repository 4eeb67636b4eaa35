package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

func TestWhatAnOlderHangarStored(t *testing.T) {
	if os.Getenv("HANGAR_TEST_OLD") == "" {
		t.Skip("`make compat FROM=<commit>` runs this")
	}
	today := suite.New(t)
	old := *today
	old.Binary = os.Getenv("HANGAR_TEST_OLD")
	old.OK(t, "up")
	old.OK(t, "create", "cluster", "demo", "--wait", "--generate-ssh", "--labels=kept=yes")
	c, guest := cluster{today, "clusters", "demo"}, old.Guest(t, "demo")
	useCluster(t, guest)
	writer := StartWriter(t, guest)
	writer.AwaitMore(t)
	writer.Verify(t)
	declared := func() string {
		return c.kubectl(t, "get", "hc/demo", "np/demo", "secret/demo-ssh-key", "-o=jsonpath={.items[*].metadata.labels} {.items[*].spec.clusterID} {.items[*].spec.release} {.items[*].data}")
	}
	uids, management, before := UIDs(t, guest), UIDs(t, old.Management()), declared()
	identity, keyFile := newAgeKey(t)
	file := filepath.Join(t.TempDir(), "old.hangar")
	scheduled := t.TempDir()
	plain := filepath.Join(t.TempDir(), "clear.hangar")
	hasBackups := strings.Contains(old.OK(t, "--help"), "\n  backup ")
	if hasBackups {
		old.OK(t, "backup", "demo", "--to", file, "--age-recipient", identity.Recipient().String())
		args := []string{"backup", "demo", "--to", plain}
		if strings.Contains(old.OK(t, "backup", "--help"), "--unencrypted") {
			args = append(args, "--unencrypted")
		}
		old.OK(t, args...)
		c.patch(t, fmt.Sprintf("{hangar: {backup: {to: %q, schedule: '@every 5s', keep: 1}}}", scheduled+"/"))
	}
	old.OK(t, "down")
	requireWhole := func(t *testing.T) {
		t.Helper()
		c.settled(t)
		RequireUIDs(t, guest, uids)
		writer.Verify(t)
		if now := declared(); now != before {
			t.Error("the cluster, its pool or its Secret is not as it was declared")
		}
	}

	t.Run("its home", func(t *testing.T) {
		today.OK(t, "up")
		RequireUIDs(t, today.Management(), management)
		c.patch(t, "{channel: today}")
		requireWhole(t)
		if hasBackups {
			Eventually(t, func() error {
				if listed := today.OK(t, "get", "backups", "--from", scheduled, "-o=yaml"); !strings.Contains(listed, "encrypted: true") {
					return fmt.Errorf("its schedule has made no encrypted backup:\n%s", listed)
				}
				return nil
			})
		}
		today.OK(t, "down")
	})
	t.Run("its backups, encrypted and in the clear", func(t *testing.T) {
		if !hasBackups {
			t.Skip("that commit makes no backups")
		}
		c.Hangar = suite.New(t)
		c.OK(t, "up")
		c.OK(t, "restore", "--from", file, "--age-identity", keyFile)
		requireWhole(t)
		c.OK(t, "destroy", "cluster", "demo")
		c.OK(t, "restore", "--from", plain)
		requireWhole(t)
	})
}
