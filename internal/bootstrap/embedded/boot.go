package embedded

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"

	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/lib/systemd"
)

// A BootUnit has systemd start a home when the machine boots: a system unit for root, and a user unit for anyone else.
type BootUnit struct {
	// Path is that of the unit's file.
	Path string
	home home.Home
	user bool
}

// BootUnitOf names the unit after the home, of which a user may have several.
func BootUnitOf(h home.Home) (BootUnit, error) {
	u := BootUnit{home: h, user: os.Geteuid() != 0}
	dir := "/etc/systemd/system"
	if u.user {
		config, err := os.UserConfigDir()
		if err != nil {
			return u, err
		}
		dir = filepath.Join(config, "systemd", "user")
	}
	u.Path = filepath.Join(dir, fmt.Sprintf("hangar-%.4x.service", sha256.Sum256([]byte(h))))
	return u, nil
}

// CheckSystemd says why this machine can have no BootUnit.
func CheckSystemd() error {
	if _, err := os.Stat(systemd.RuntimeDir); err != nil {
		return errors.New("this machine does not run systemd\n  have its init system run `hangar up --foreground`")
	}
	return nil
}

// Install enables the unit for the running binary and PATH. What runs now stays as it is.
func (u BootUnit) Install(ctx context.Context) error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(u.Path), 0o755); err != nil {
		return err
	}
	if err := statefile.Replace(u.Path, u.text(binary, os.Getenv("PATH")), statefile.Durable); err != nil {
		return err
	}
	if err := errors.Join(os.Chmod(u.Path, 0o644), u.systemctl(ctx, "enable")); err != nil || !u.user {
		return err
	}
	// Without this, a user's units start only at a login.
	uid := strconv.Itoa(os.Geteuid())
	if lingers, _ := systemd.Run(ctx, "loginctl", "show-user", "--value", "--property=Linger", uid); lingers == "yes" {
		return nil
	}
	if _, err := systemd.Run(ctx, "loginctl", "--no-ask-password", "enable-linger", uid); err != nil {
		return fmt.Errorf("Hangar would start only when you log in: %w\n  run `sudo loginctl enable-linger %s`", err, uid)
	}
	return nil
}

// Remove does nothing if there is no such unit.
func (u BootUnit) Remove(ctx context.Context) error {
	if _, err := os.Stat(u.Path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := u.systemctl(ctx, "disable"); err != nil {
		return err
	}
	return os.Remove(u.Path)
}

func (u BootUnit) text(binary, path string) []byte {
	target := "multi-user.target"
	if u.user {
		target = "default.target"
	}
	return systemd.UnitText(
		unit.NewUnitOption("Unit", "Description", "Hangar"),
		unit.NewUnitOption("Unit", "Wants", "network-online.target"),
		unit.NewUnitOption("Unit", "After", "network-online.target"),
		unit.NewUnitOption("Unit", "StartLimitIntervalSec", "0"),
		unit.NewUnitOption("Service", "Type", "notify"),
		unit.NewUnitOption("Service", "Environment", quote("HANGAR_HOME="+string(u.home))+" "+quote("PATH="+path)),
		unit.NewUnitOption("Service", "ExecStart", quote(binary)+" up --foreground"),
		unit.NewUnitOption("Service", "KillMode", "mixed"),
		unit.NewUnitOption("Service", "TimeoutStartSec", "15min"),
		unit.NewUnitOption("Service", "Restart", "on-failure"),
		// A user's unit cannot wait for the network, and so for the address that clusters are published on.
		unit.NewUnitOption("Service", "RestartSec", "10"),
		unit.NewUnitOption("Install", "WantedBy", target),
	)
}

// quote makes one word of a unit file. systemd reads the same escapes as Go, and its specifiers begin with %.
func quote(word string) string { return strings.ReplaceAll(strconv.Quote(word), "%", "%%") }

func (u BootUnit) systemctl(ctx context.Context, verb string) error {
	scope := "--system"
	if u.user {
		scope = "--user"
	}
	_, err := systemd.Run(ctx, "systemctl", scope, verb, filepath.Base(u.Path))
	return err
}
