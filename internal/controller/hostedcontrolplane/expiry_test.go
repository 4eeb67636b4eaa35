package hostedcontrolplane_test

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/hangar-project/hangar/internal/controller/controllertest"
)

// expired lists the files with an expired certificate that a cluster's workloads run with.
func expired(t *testing.T, c controllertest.Cluster) (files []string) {
	for _, w := range c.Running(t) {
		for name, content := range w.Files {
			found, err := cert.ParseCertsPEM(content.Data)
			if err == nil && found[0].NotAfter.Before(c.Env.Clock.Now()) {
				files = append(files, w.Name+"/"+name)
			}
		}
	}
	return files
}

func awaitRenewal(t *testing.T, c controllertest.Cluster) {
	t.Helper()
	controllertest.Eventually(t, func() error {
		if files := expired(t, c); len(files) > 0 {
			return fmt.Errorf("still expired: %q", files)
		}
		return nil
	})
}

func TestCertificatesThatExpiredWhileTheOperatorWasDownAreRenewed(t *testing.T) {
	env := controllertest.New(t)
	c := env.ReadyCluster(t, "lapsed", "hangar: {certificates: {lifetime: 1h}}")
	data := c.Data(t)
	env.Crash(t)
	env.Jump(t, 2*time.Hour)
	if len(expired(t, c)) == 0 {
		t.Fatal("no certificate has expired")
	}

	env.Start(t)
	awaitRenewal(t, c)
	c.Ready(t)
	if c.Data(t) != data {
		t.Error("the cluster has other data")
	}
}
