package cli

import (
	"context"

	"github.com/hangar-project/hangar/internal/bootstrap/embedded"
	"github.com/hangar-project/hangar/internal/daemon/home"
)

const atBootFlag = "at-boot"

func startAtBoot(ctx context.Context, h home.Home, wanted bool, p *progress) error {
	unit, err := embedded.BootUnitOf(h)
	if err != nil {
		return err
	}
	if !wanted {
		return unit.Remove(ctx)
	}
	if err := unit.Install(ctx); err != nil {
		return err
	}
	p.done("Hangar starts when this machine boots, by %s", unit.Path)
	return nil
}
