package contract

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path"
	"time"

	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// PuppetCommand is the first argument with which the contract's workloads start their program.
const PuppetCommand = "puppet"

const notes = workload.SocketDir + "/kept/notes"

// A Sight is what a puppet sees.
type Sight struct {
	// Born tells one run from another.
	Born                          int64
	Text, Reloaded, Static, Notes string
	// Runs counts the starts that its volume has seen.
	Runs int
}

// RunPuppet is the main function of the program that the contract's workloads run.
func RunPuppet(args []string) {
	flags := flag.NewFlagSet(PuppetCommand, flag.ExitOnError)
	listen := flags.String("listen", "", "")
	text := flags.String("text", "", "")
	die := flags.String("die", "", "")
	note := flags.String("note", "", "add this to the notes, and end")
	_ = flags.Parse(args)
	if *die != "" {
		fmt.Println("Error:", *die)
		fmt.Println("a last line that explains nothing")
		os.Exit(3)
	}
	read := func(name string) string {
		data, _ := os.ReadFile(name)
		return string(data)
	}
	if *note != "" {
		_ = os.MkdirAll(path.Dir(notes), 0o700)
		_ = os.WriteFile(notes, []byte(read(notes)+*note+read(workload.File("note"))), 0o600)
		os.Exit(0)
	}
	const tally = workload.DataDir + "/tally"
	runs := read(tally) + "|"
	_ = os.WriteFile(tally, []byte(runs), 0o600)
	seen := Sight{
		Born:   time.Now().UnixNano(),
		Text:   *text,
		Notes:  read(notes),
		Static: read(workload.File("static")),
		Runs:   len(runs),
	}
	fmt.Print("first line\nsecond line\n")
	fmt.Println(http.ListenAndServe(*listen, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/exit" {
			os.Exit(4)
		}
		now := seen
		now.Reloaded = read(workload.File("reloaded"))
		_ = json.NewEncoder(w).Encode(now)
	})))
	os.Exit(1)
}
