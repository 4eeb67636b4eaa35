package cli

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/hangar-project/hangar/internal/lib/cidrs"
)

const egressFlag = "allowed-egress-cidrs"

// cidrList is the value of a flag that takes ranges. It is nil until the flag is given, and an empty value leaves it empty.
type cidrList []netip.Prefix

func (l *cidrList) String() string { return cidrs.Join(*l) }
func (l *cidrList) Type() string   { return "CIDR,..." }

func (l *cidrList) Set(value string) error {
	if *l == nil {
		*l = cidrList{}
	}
	for text := range strings.FieldsSeq(strings.ReplaceAll(value, ",", " ")) {
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return fmt.Errorf("%q is not a range, such as 10.0.0.0/8 or 127.0.0.1/32", text)
		}
		*l = append(*l, prefix.Masked())
	}
	return nil
}
