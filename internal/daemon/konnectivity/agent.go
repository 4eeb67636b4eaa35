package konnectivity

import (
	"sigs.k8s.io/apiserver-network-proxy/cmd/agent/app"
	agentoptions "sigs.k8s.io/apiserver-network-proxy/cmd/agent/app/options"
)

// RunAgent is the tunnel's other end, with upstream's flags. Local nodes run it in place of its image.
func RunAgent(args []string) error {
	o := agentoptions.NewGrpcProxyAgentOptions()
	if err := o.Flags().Parse(args); err != nil {
		return err
	}
	drain, stop := app.SetupSignalHandler()
	return new(app.Agent).Run(o, drain, stop)
}
