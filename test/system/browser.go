package system

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"

	. "github.com/hangar-project/hangar/test/framework"
)

// Console starts `hangar console`, and returns its URL. It ends with the test, or when stop is called.
func (h *Hangar) Console(t testing.TB, flags ...string) (url string, stop func()) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), h.Binary, append([]string{"console"}, flags...)...)
	h.prepare(cmd)
	out := Must(cmd.StdoutPipe())(t)
	Check(t, cmd.Start())
	stop = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	t.Cleanup(stop)
	return strings.TrimSpace(Must(bufio.NewReader(out).ReadString('\n'))(t)), stop
}

// A Browser is a tab of headless Chromium that can reach only loopback.
type Browser struct{ *rod.Page }

// StartBrowser starts one that ends with the test.
func StartBrowser(t testing.TB) Browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		Missing(t, "chromium")
	}
	chromium := launcher.New().Bin(path).Leakless(false).NoSandbox(os.Geteuid() == 0).
		Env("HOME="+t.TempDir(), "PATH="+os.Getenv("PATH")).Set("disable-gpu").Set("disable-component-update").
		Set("no-proxy-server").Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	browser := rod.New().ControlURL(Must(chromium.Launch())(t)).NoDefaultDevice()
	t.Cleanup(func() {
		chromium.Kill()
		chromium.Cleanup()
	})
	Check(t, browser.Connect())
	b := Browser{Must(browser.Page(proto.TargetCreateTarget{}))(t)}
	b.Resize(t, 1200, "light")
	return b
}

func (b Browser) patient() *rod.Page { return b.Timeout(2 * time.Minute) }

// Open loads a page.
func (b Browser) Open(t testing.TB, url string) {
	t.Helper()
	Check(t, b.patient().Navigate(url))
	Check(t, b.patient().WaitLoad())
}

// Resize sets the window's width, and the light or dark scheme.
func (b Browser) Resize(t testing.TB, width int, scheme string) {
	t.Helper()
	Check(t, b.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: width, Height: 500}))
	Check(t, proto.EmulationSetEmulatedMedia{Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}.Call(b))
}

// Await waits until the page shows some words, and none of those that begin with "!".
func (b Browser) Await(t testing.TB, words ...string) {
	t.Helper()
	Eventually(t, func() error {
		text, err := b.patient().Eval("() => document.body.innerText")
		for i := 0; i < len(words) && err == nil; i++ {
			if word, unwanted := strings.CutPrefix(words[i], "!"); strings.Contains(text.Value.Str(), word) == unwanted {
				err = fmt.Errorf("want %q of: %s", words[i], text.Value.Str())
			}
		}
		return err
	})
}

// Press focuses the link or button with this text, and presses Enter.
func (b Browser) Press(t testing.TB, text string) {
	t.Helper()
	Eventually(t, func() error {
		found, err := b.patient().Eval(`text => {
			const control = [...document.querySelectorAll("a, button, summary")].find(e => e.innerText === text)
			control?.focus()
			return document.activeElement === control
		}`, text)
		if err == nil && !found.Value.Bool() {
			err = errors.New("nothing can be pressed that says " + text)
		}
		return err
	})
	for _, kind := range []proto.InputDispatchKeyEventType{"keyDown", "keyUp"} {
		Check(t, proto.InputDispatchKeyEvent{Type: kind, Key: "Enter", Text: "\r", WindowsVirtualKeyCode: 13}.Call(b))
	}
}

// Fill types into the field with this name.
func (b Browser) Fill(t testing.TB, name, text string) {
	t.Helper()
	field := Must(b.patient().Element("input[name=" + name + "]"))(t)
	Must(field.Eval("() => { this.value = '' }"))(t)
	if text != "" {
		Check(t, field.Input(text))
	}
}

// Inspect requires a page to fit a narrow window. With HANGAR_TEST_SCREENSHOTS, it saves pictures of it there.
func (b Browser) Inspect(t testing.TB, name string) {
	t.Helper()
	for _, window := range []struct {
		width  int
		scheme string
	}{{390, "dark"}, {1200, "light"}} {
		b.Resize(t, window.width, window.scheme)
		if width := Must(b.Eval("() => document.documentElement.scrollWidth"))(t).Value.Int(); width > window.width {
			t.Errorf("the page %s is %d wide in a window of %d", name, width, window.width)
		}
		if dir := os.Getenv("HANGAR_TEST_SCREENSHOTS"); dir != "" {
			Check(t, os.WriteFile(filepath.Join(dir, name+"-"+window.scheme+".png"), Must(b.Screenshot(true, nil))(t), 0o644))
		}
	}
}
