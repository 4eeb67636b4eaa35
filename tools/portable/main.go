// Portable type-checks a command for other systems, in a tenth of the time that compiling it for them takes.
package main

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/tools/go/packages"
)

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "usage: portable PACKAGE OS/ARCH...")
		os.Exit(2)
	}
	for _, target := range os.Args[2:] {
		system, architecture, _ := strings.Cut(target, "/")
		loaded, err := packages.Load(&packages.Config{
			// With NeedDeps it reads the sources, and compiles nothing.
			Mode: packages.NeedImports | packages.NeedDeps | packages.NeedTypes | packages.NeedSyntax | packages.NeedTypesSizes,
			Env:  append(os.Environ(), "GOOS="+system, "GOARCH="+architecture, "CGO_ENABLED=0"),
		}, os.Args[1])
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
		if err != nil || packages.PrintErrors(loaded) > 0 {
			fmt.Fprintf(os.Stderr, "%s does not build for %s\n", os.Args[1], target)
			os.Exit(1)
		}
	}
}
