package embedded

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"os"

	"github.com/go-logr/logr"
	"gopkg.in/natefinch/lumberjack.v2"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	controllerlog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/internal/controlplane/standby"
	"github.com/hangar-project/hangar/internal/daemon/gateway"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/lib/gcpace"
	"github.com/hangar-project/hangar/internal/lib/health"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/operator"
	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/internal/runtime/local"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// RunSupervisor is the supervisor that `up` leaves in the background.
func RunSupervisor(ctx context.Context, h home.Home) error {
	log := &lumberjack.Logger{Filename: h.SupervisorLog(), MaxSize: 10, MaxBackups: 2}
	defer log.Close()
	return supervisor.Run(ctx, h, supervisor.DefaultPolicy(), slog.New(slog.NewTextHandler(log, nil)))
}

// RunGateway is the gateway's process.
func RunGateway(ctx context.Context, h home.Home, healthAddress string, log *slog.Logger) error {
	ready, err := health.ServeStarting(ctx, healthAddress)
	if err != nil {
		return err
	}
	return gateway.Run(ctx, h, log, ready)
}

// RunOperator is the operator's process.
func RunOperator(
	ctx context.Context, h home.Home, healthAddress, ignitionAddress, metricsAddress, kubeconfig string,
	bind netip.Addr, log *slog.Logger,
) error {
	gcpace.Start()
	logger := logr.FromSlogHandler(log.Handler())
	controllerlog.SetLogger(logger)
	klog.SetLogger(logger)
	ready, healthErr := health.ServeStarting(ctx, healthAddress)
	config, configErr := clientcmd.BuildConfigFromFlags("", kubeconfig)
	settings, settingsErr := statefile.Read[registry.Settings](workload.File(registryFile))
	version, versionErr := os.ReadFile(workload.File(defaultVersionFile))
	resolver, resolverErr := ownResolver(h, Settings{Registry: settings, DefaultVersion: string(version)})
	ignition, ignitionErr := workload.ParseAddress(ignitionAddress)
	standbys, standbysErr := statefile.Read[standby.Settings](workload.File(standbysFile))
	policy, policyErr := statefile.Read[Policy](workload.File(policyFile))
	if err := errors.Join(standbysErr, ignitionErr, healthErr, configErr, settingsErr, versionErr, resolverErr, policyErr); err != nil {
		return err
	}
	resolver.AllowedEgress = policy.Egress()
	config.QPS = -1 // the API server's own fairness is the limit
	if err := resolver.Store.Sweep(); err != nil {
		return err
	}
	if err := operator.InstallDefinitions(ctx, config); err != nil {
		return err
	}
	if err := operator.InstallPolicies(ctx, config); err != nil {
		return err
	}
	rt := local.New(h, bind)
	return operator.Run(ctx, operator.Options{
		Config:           config,
		Runtime:          rt,
		Resolver:         resolver,
		Log:              logger,
		Ready:            ready,
		IgnitionListen:   ignitionAddress,
		Ignition:         ignition,
		MetricsAddress:   metricsAddress,
		BackupRecipients: policy.BackupRecipients.Keys,
		BackupDefaults:   policy.BackupDefaults,
		Home:             h,
		Standbys:         standbys,
		StandbyPlace:     standby.InHome(h),
	})
}
