package nodes

import (
	"os"
	"testing"

	"github.com/hangar-project/hangar/pkg/hangartest"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

func TestAGoTestGetsANode(t *testing.T) {
	Long(t)
	w := newWorld(t, nil)
	w.OK(t, "up")
	t.Setenv("HANGARTEST_HOME", string(w.Home))
	t.Setenv("HANGARTEST_BINARY", w.Binary)
	t.Setenv("PATH", w.dir+"/bin:"+os.Getenv("PATH"))
	cluster := hangartest.New(t, hangartest.Nodes(1))
	w.guest = Kubectl{Kubeconfig: cluster.Kubeconfig}
	w.load(t, "first")
	w.guest.OK(t, "run", "app", "--image", appImage, "--image-pull-policy=Never", "--command", "--", "cat", "/www/index.html")
	w.eventually(t, "first", "logs", "app")
}
