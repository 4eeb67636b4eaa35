package hostedcontrolplane

import "sync"

// Demands keep the etcd of a sleeping cluster running, for a backup. They end with the process, as their work does.
type Demands struct {
	changed func(id string)

	mu    sync.Mutex
	count map[string]int
}

// DemandEtcd has a control plane's etcd run until done is called.
func (d *Demands) DemandEtcd(id string) (done func()) {
	d.add(id, 1)
	return func() { d.add(id, -1) }
}

func (d *Demands) add(id string, n int) {
	d.mu.Lock()
	if d.count == nil {
		d.count = map[string]int{}
	}
	d.count[id] += n
	if d.count[id] == 0 {
		delete(d.count, id)
	}
	d.mu.Unlock()
	d.changed(id)
}

func (d *Demands) any(id string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.count[id] > 0
}
