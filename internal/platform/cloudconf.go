package platform

import (
	"fmt"
	"strings"
)

// A CloudConf is the text of a cloud controller's configuration, which is in the form of git's.
type CloudConf []byte

// Section begins one. Its heading is Hangar's own text.
func (c *CloudConf) Section(heading string) { *c = fmt.Appendf(*c, "[%s]\n", heading) }

// Set leaves out an empty value.
func (c *CloudConf) Set(key, value string) {
	if value != "" {
		escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`)
		*c = fmt.Appendf(*c, "%s = \"%s\"\n", key, escape.Replace(value))
	}
}
