// Package docs checks the manual against the product: its links lead somewhere, its
// commands and manifests are accepted, and the output that it shows is printed.
package docs

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A page is a Markdown file, split into its prose and its code blocks.
type page struct {
	// path starts at the top of the repository.
	path, prose string
	blocks      []block
}

type block struct{ language, text string }

var fence = regexp.MustCompile("(?ms)^( *)```([a-z]*)\n(.*?)^ *```$")

func pages(t *testing.T) []page {
	t.Helper()
	paths := []string{"README.md", "CONTRIBUTING.md"}
	for _, pattern := range []string{"docs/*.md", "docs/*/*.md"} {
		found, err := fs.Glob(os.DirFS(harness.Root()), pattern)
		harness.Must(t, err)
		paths = append(paths, found...)
	}
	var all []page
	for _, path := range paths {
		text := harness.ReadFile(t, filepath.Join(harness.Root(), path))
		p := page{path: path, prose: fence.ReplaceAllString(text, "")}
		for _, match := range fence.FindAllStringSubmatch(text, -1) {
			p.blocks = append(p.blocks, block{match[2], strings.ReplaceAll("\n"+match[3], "\n"+match[1], "\n")[1:]})
		}
		all = append(all, p)
	}
	return all
}

var (
	link        = regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	notInAnchor = regexp.MustCompile(`[^a-z0-9_ -]`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	anchors, linked := map[string]bool{}, map[string]bool{"README.md": true}
	for _, p := range pages(t) {
		for _, match := range heading.FindAllStringSubmatch(p.prose, -1) {
			anchors[p.path+"#"+strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""),
				" ", "-")] = true
		}
	}
	for _, p := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(p.prose, ""), -1) {
			target := p.path
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(p.path), match[1])
			}
			if _, err := os.Stat(filepath.Join(harness.Root(), target)); err != nil ||
				match[2] != "" && !anchors[target+match[2]] {
				t.Errorf("%s links to %s%s, which does not exist", p.path, target, match[2])
			}
			linked[target] = linked[target] || p.path == "README.md" || p.path == "docs/README.md"
		}
	}
	for _, p := range pages(t) {
		if !linked[p.path] {
			t.Errorf("neither README leads to %s", p.path)
		}
	}
}
