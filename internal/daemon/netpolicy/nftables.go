package netpolicy

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/binaryutil"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
)

// Rules are all that a node filters.
type Rules struct {
	Ingress, Egress Filter
	// ControlPlane are the node's own addresses that lead elsewhere. Pods reach its other ones whatever the policy.
	ControlPlane []netip.Addr
	// Blocked are closed to the addresses in PodRanges whatever the policy, except for DNS.
	Blocked   []netip.Addr
	PodRanges []netip.Prefix
}

// MetadataAddresses are where clouds give a machine its user data and credentials.
func MetadataAddresses() []netip.Addr {
	return []netip.Addr{
		netip.MustParseAddr("169.254.169.254"),
		netip.MustParseAddr("100.100.100.200"), // Alibaba Cloud
		netip.MustParseAddr("fd00:ec2::254"),   // AWS
		netip.MustParseAddr("fd20:ce::254"),    // Google Cloud
	}
}

const tablePrefix = "hangar-policy-"

// Apply replaces the node's rules in one step. In a user namespace the kernel takes only small transactions, so it
// fills a new table that no packet enters, and then hooks that in as it deletes the last.
func Apply(rules Rules) error {
	conn, err := nftables.New(nftables.AsLasting())
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseLasting() }()
	old, err := ownTables(conn)
	if err != nil {
		return err
	}
	w := &writer{conn: conn, sets: map[string]*nftables.Set{}}
	w.table = conn.AddTable(&nftables.Table{Family: nftables.TableFamilyINet, Name: fmt.Sprint(tablePrefix, time.Now().UnixNano())})
	forward, input := w.writeChains(rules)
	w.flush()
	if w.err != nil {
		conn.DelTable(w.table)
		return fmt.Errorf("writing nftables rules: %w", errors.Join(w.err, conn.Flush()))
	}
	w.hook("on-forward", nftables.ChainHookForward, forward)
	w.hook("on-input", nftables.ChainHookInput, input)
	for _, table := range old {
		conn.DelTable(table)
	}
	return conn.Flush()
}

// Remove deletes the node's rules.
func Remove() error {
	conn := &nftables.Conn{}
	tables, err := ownTables(conn)
	for _, table := range tables {
		conn.DelTable(table)
	}
	return errors.Join(err, conn.Flush())
}

func ownTables(conn *nftables.Conn) ([]*nftables.Table, error) {
	tables, err := conn.ListTablesOfFamily(nftables.TableFamilyINet)
	if err != nil {
		return nil, fmt.Errorf("listing the nftables tables: %w", err)
	}
	return slices.DeleteFunc(tables, func(t *nftables.Table) bool { return !strings.HasPrefix(t.Name, tablePrefix) }), nil
}

// A writer fills a table, in transactions of a bounded size. It keeps the first error.
type writer struct {
	conn    *nftables.Conn
	table   *nftables.Table
	sets    map[string]*nftables.Set
	pending int
	err     error
}

// A match is the addresses of a packet's two ends. nil is any.
type match struct {
	from, to *Addresses
	ports    Ports
}

func (w *writer) writeChains(rules Rules) (forward, input *nftables.Chain) {
	ingress := w.chain("ingress")
	for _, flow := range rules.Ingress.Allowed {
		w.rule(ingress, match{from: &flow.Peers, to: &flow.Pods, ports: flow.Ports}, expr.Verdict{Kind: expr.VerdictReturn})
	}
	w.rule(ingress, match{to: &rules.Ingress.Isolated}, expr.Verdict{Kind: expr.VerdictDrop})

	egress := w.chain("egress")
	for _, flow := range rules.Egress.Allowed {
		w.rule(egress, match{from: &flow.Pods, to: &flow.Peers, ports: flow.Ports}, expr.Verdict{Kind: expr.VerdictReturn})
	}
	w.rule(egress, match{from: &rules.Egress.Isolated}, expr.Verdict{Kind: expr.VerdictDrop})

	// Some clouds' name server has the address of their metadata.
	const dnsPort = 53
	blocked := w.chain("blocked")
	for _, protocol := range []corev1.Protocol{corev1.ProtocolUDP, corev1.ProtocolTCP} {
		w.add(blocked, portMatch(Ports{protocol, dnsPort, dnsPort}), expr.Verdict{Kind: expr.VerdictReturn})
	}
	// An SDK that looks for credentials gives up at once.
	w.conn.AddRule(&nftables.Rule{Table: w.table, Chain: blocked, Exprs: []expr.Any{
		&expr.Reject{Type: unix.NFT_REJECT_ICMPX_UNREACH, Code: unix.NFT_REJECT_ICMPX_ADMIN_PROHIBITED},
	}})

	forward = w.chain("forward")
	pods := Closed(rules.PodRanges).Isolated
	w.rule(forward, match{from: &pods, to: single(rules.Blocked)}, jump(blocked))
	w.add(forward, nil, jump(egress))
	w.add(forward, nil, jump(ingress))
	input = w.chain("input")
	w.rule(input, match{to: single(rules.ControlPlane)}, jump(egress))
	return forward, input
}

func jump(to *nftables.Chain) expr.Verdict {
	return expr.Verdict{Kind: expr.VerdictJump, Chain: to.Name}
}

func single(addresses []netip.Addr) *Addresses {
	var prefixes []netip.Prefix
	for _, address := range addresses {
		prefixes = append(prefixes, netip.PrefixFrom(address, address.BitLen()))
	}
	return new(Closed(prefixes).Isolated)
}

func (w *writer) chain(name string) *nftables.Chain {
	return w.conn.AddChain(&nftables.Chain{Table: w.table, Name: name})
}

// hook sends the first packet of each connection through a chain. It comes after kube-proxy's translation of addresses.
func (w *writer) hook(name string, at *nftables.ChainHook, to *nftables.Chain) {
	base := w.conn.AddChain(&nftables.Chain{
		Table:    w.table,
		Name:     name,
		Type:     nftables.ChainTypeFilter,
		Hooknum:  at,
		Priority: nftables.ChainPriorityFilter,
	})
	none := make([]byte, 4)
	known := binaryutil.NativeEndian.PutUint32(expr.CtStateBitESTABLISHED | expr.CtStateBitRELATED)
	w.conn.AddRule(&nftables.Rule{Table: w.table, Chain: base, Exprs: []expr.Any{
		&expr.Ct{Register: 1, Key: expr.CtKeySTATE},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 4, Mask: known, Xor: none},
		&expr.Cmp{Register: 1, Op: expr.CmpOpEq, Data: none},
		new(jump(to)),
	}})
}

// A family says where its packets have their addresses.
type family struct {
	protocol            byte
	key                 nftables.SetDatatype
	source, destination uint32
}

// rule adds one for each family in which the match has addresses.
func (w *writer) rule(chain *nftables.Chain, m match, verdict expr.Verdict) {
	for _, f := range []family{{unix.NFPROTO_IPV4, nftables.TypeIPAddr, 12, 16}, {unix.NFPROTO_IPV6, nftables.TypeIP6Addr, 8, 24}} {
		from, hasSource := w.addressMatch(f, f.source, m.from)
		to, hasDestination := w.addressMatch(f, f.destination, m.to)
		if hasSource && hasDestination {
			w.add(chain, slices.Concat(metaMatch(expr.MetaKeyNFPROTO, f.protocol), from, to, portMatch(m.ports)), verdict)
		}
	}
}

func (w *writer) add(chain *nftables.Chain, matches []expr.Any, verdict expr.Verdict) {
	w.conn.AddRule(&nftables.Rule{Table: w.table, Chain: chain, Exprs: append(matches, &verdict)})
	w.count()
}

func metaMatch(key expr.MetaKey, value byte) []expr.Any {
	return []expr.Any{&expr.Meta{Register: 1, Key: key}, &expr.Cmp{Register: 1, Op: expr.CmpOpEq, Data: []byte{value}}}
}

func portMatch(ports Ports) []expr.Any {
	number, known := map[corev1.Protocol]byte{
		corev1.ProtocolTCP: unix.IPPROTO_TCP, corev1.ProtocolUDP: unix.IPPROTO_UDP, corev1.ProtocolSCTP: unix.IPPROTO_SCTP,
	}[ports.Protocol]
	if ports == (Ports{}) {
		return nil
	}
	if !known {
		number = unix.IPPROTO_RAW // no packet has it
	}
	encode := binaryutil.BigEndian.PutUint16
	return append(metaMatch(expr.MetaKeyL4PROTO, number),
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: 2, Len: 2},
		&expr.Range{Register: 1, Op: expr.CmpOpEq, FromData: encode(ports.First), ToData: encode(ports.Last)})
}

// addressMatch reports false if no packet of the family could match.
func (w *writer) addressMatch(f family, offset uint32, addresses *Addresses) (_ []expr.Any, possible bool) {
	if addresses == nil {
		return nil, true
	}
	var own Addresses
	for _, r := range *addresses {
		if r.From().BitLen() == 8*int(f.key.Bytes) {
			own = append(own, r)
		}
	}
	if len(own) == 0 {
		return nil, false
	}
	set := w.set(f, own)
	return []expr.Any{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: f.key.Bytes},
		&expr.Lookup{SourceRegister: 1, SetName: set.Name, SetID: set.ID},
	}, true
}

// set writes each list of addresses once.
func (w *writer) set(f family, addresses Addresses) *nftables.Set {
	key := fmt.Sprint(addresses)
	if set := w.sets[key]; set != nil {
		return set
	}
	set := &nftables.Set{Table: w.table, Name: fmt.Sprint("addresses-", len(w.sets)), KeyType: f.key, Interval: true}
	w.sets[key] = set
	w.keep(w.conn.AddSet(set, nil))
	const rangesPerMessage = 20
	for part := range slices.Chunk(addresses, rangesPerMessage) {
		var elements []nftables.SetElement
		for _, r := range part {
			elements = append(elements, nftables.SetElement{Key: r.From().AsSlice()})
			if end := r.To().Next(); end.IsValid() {
				elements = append(elements, nftables.SetElement{Key: end.AsSlice(), IntervalEnd: true})
			}
		}
		w.keep(w.conn.SetAddElements(set, elements))
		w.count()
	}
	return set
}

// count keeps a transaction, and the kernel's answers to it, within a socket's default buffers.
func (w *writer) count() {
	const limit = 32
	w.pending++
	if w.pending >= limit {
		w.flush()
	}
}

func (w *writer) flush() {
	w.pending = 0
	w.keep(w.conn.Flush())
}

func (w *writer) keep(err error) {
	if w.err == nil {
		w.err = err
	}
}
