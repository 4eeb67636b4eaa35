package components

import (
	"maps"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// oauthAPIServer keeps users, groups and tokens, and tells the API server whose a token is.
func oauthAPIServer() plan.Component {
	return component{
		port:  plan.HTTPSPort(v1beta1.OAuthAPIServer),
		usual: 8443,
		after: v1beta1.KubeAPIServer,
		add: func(c cluster, w *workload.Workload, p *workload.Process) error {
			c.addDelegation(w, p)
			serving, err := c.ServingFlags(plan.HTTPSPort(w.Name))
			endpoint, prefix := c.openShiftStorage(w)
			maps.Copy(p.Flags, serving)
			maps.Copy(p.Flags, plan.EtcdFlags(endpoint, prefix))
			maps.Copy(p.Flags, workload.Flags{
				"kubeconfig": workload.File(plan.KubeconfigFile),
				// With another audience than the API server's, every token is refused.
				"api-audiences": c.WithExtraArg("api-audiences", "",
					c.Tuning(v1beta1.KubeAPIServer).ExtraArgs["api-audiences"]),
				// The API server has queued each request already.
				"enable-priority-and-fairness":            workload.Bool(false),
				"shutdown-watch-termination-grace-period": "1s",
			})
			if idle := c.Inputs.SignIn.Server().Tokens.Inactivity; idle != nil {
				p.Flags["accesstoken-inactivity-timeout"] = idle.Duration.String()
			}
			return err
		},
	}.build()
}
