package bench

import (
	"bufio"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/hangar-project/hangar/internal/olm/catalog/api"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

// BenchmarkCatalog times `catalog serve` from its start to its first answer, on a file-based catalog of bundles of
// about 20 KiB in packages of ten, and takes its peak memory after it has listed them all.
func BenchmarkCatalog(b *testing.B) {
	h := suite.New(b)
	var folders []string
	for n := range 10 {
		folders = append(folders, Bundle{Package: "PACKAGE", Version: fmt.Sprint("1.", n, ".0"), Padding: 14 << 10}.Folder(b))
	}
	one, files, sizes := h.OK(b, append([]string{"catalog", "render"}, folders...)...), map[int]string{}, []int{500, 5000}
	for _, size := range sizes {
		var text strings.Builder
		for n := range size / 10 {
			text.WriteString(strings.ReplaceAll(one, "PACKAGE", fmt.Sprint("p", n)))
		}
		files[size] = WriteFile(b, "catalog.json", text.String())
	}
	first, peak := map[int]Timings{}, map[int]int{}
	for range 7 {
		for _, size := range sizes {
			took, memory := serveOnce(b, h, files[size], size)
			first[size], peak[size] = append(first[size], took), max(peak[size], memory)
		}
	}
	fmt.Printf("\npeak memory: %d MiB for 500 bundles, %d MiB for 5,000\n", peak[500]>>20, peak[5000]>>20)
	Compare(b, "first answer, 5,000 bundles", first[5000], "first answer, 500 bundles", first[500], 10)
	if peak[5000] > 10*peak[500] {
		b.Error("memory grows faster than the catalog")
	}
}

func serveOnce(b *testing.B, h *Hangar, file string, size int) (first time.Duration, peak int) {
	address := fmt.Sprint("127.0.0.1:", FreePort(b))
	server := h.Command(b, "catalog", "serve", file, "--address", address)
	said, began := bufio.NewScanner(Must(server.StderrPipe())(b)), time.Now()
	Check(b, server.Start())
	defer func() { _, _ = server.Process.Kill(), server.Wait() }()
	said.Scan()
	Contains(b, said.Text(), "serving")
	conn := Must(grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials())))(b)
	defer conn.Close()
	client := api.NewRegistryClient(conn)
	Must(client.GetBundleForChannel(b.Context(), &api.GetBundleInChannelRequest{PkgName: "p0", ChannelName: "stable"}))(b)
	first = time.Since(began)
	bundles := Must(client.ListBundles(b.Context(), &api.ListBundlesRequest{}))(b)
	for range size {
		Must(bundles.Recv())(b)
	}
	return first, int(Must(Must(procfs.NewProc(server.Process.Pid))(b).NewStatus())(b).VmHWM)
}
