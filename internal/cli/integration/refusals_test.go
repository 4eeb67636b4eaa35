package integration

import (
	"testing"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	. "github.com/hangar-project/hangar/test/framework"
)

const older = "release: {image: 'builtin:" + OlderKubernetes + "'}"

func TestARefusedUpgradeChangesNothing(t *testing.T) {
	env, h := start(t)
	c := env.ReadyCluster(t, "climber", "release: {image: 'builtin:"+OldestKubernetes+"'}")
	restarts := c.Restarts(t)
	upgrade := []string{"upgrade", "cluster", c.Name, "--kubernetes-version"}
	h.Run(t, append(upgrade, Kubernetes)...).Fails(t, "cannot skip", "nothing was changed")
	h.Run(t, append(upgrade, Kubernetes, "--offline", "--wait")...).Fails(t, "upgrade to 1.33 first")
	if restarted := restarts(); len(restarted) > 0 {
		t.Errorf("%q restarted", restarted)
	}

	ahead := env.ReadyCluster(t, "ahead", older)
	h.Run(t, "upgrade", "cluster", ahead.Name, "--kubernetes-version", OldestKubernetes, "--force").Fails(t, "cannot go back")
}

func TestAClusterWithNodesStaysAwakeAndSaysWhy(t *testing.T) {
	env, h := start(t)
	c := env.ReadyCluster(t, "busy", "")
	env.Guest.SetNodes(c.ID(t), "paper")
	h.Run(t, "sleep", c.Name).Fails(t, "does not sleep", "it has Nodes (1)")
	c.Await(t, v1beta1.Asleep, controllertest.False, "it has Nodes")
}

func TestAPoolKeepsItsVersionSkew(t *testing.T) {
	env, h := start(t)
	env.PutConfigMap(t, "tuned", v1beta1.MachineConfigKey,
		"{apiVersion: machineconfiguration.openshift.io/v1, kind: KubeletConfig, metadata: {name: a}, "+
			"spec: {kubeletConfig: {maxPods: 250}}}")
	c := env.ReadyCluster(t, "pooled", older)
	create := []string{"create", "nodepool", "--cluster-name", c.Name}
	h.Run(t, append(create, "early", "--kubernetes-version", Kubernetes)...).Fails(t, "newer than the cluster's",
		"upgrade the cluster first")
	h.Run(t, append(create, "early", "--node-labels=a=b c")...).Fails(t, "not a label")
	h.OK(t, append(create, "first", "--config=tuned")...)
	pool := controllertest.Pool{Handle: env.Handle(t, "NodePool", "first")}
	pool.Await(t, v1beta1.ValidGeneratedPayload, controllertest.True)
	if config := pool.Get(t).Spec.Config; len(config) != 1 || config[0].Name != "tuned" {
		t.Errorf("its config is %v", config)
	}

	upgrade := []string{"upgrade", "nodepool", "first", "--kubernetes-version"}
	h.Run(t, append(upgrade, "1.29.0")...).Fails(t, "more than 3 minors", "nothing was changed")
	h.Run(t, append(upgrade, Kubernetes, "--offline", "--wait")...).Fails(t, "upgrade the cluster first")
	if status := pool.Get(t).Status.Hangar; status.KubernetesVersion != OlderKubernetes {
		t.Errorf("machines would get %s", status.KubernetesVersion)
	}
}
