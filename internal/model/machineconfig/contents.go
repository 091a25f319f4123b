package machineconfig

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
	ign "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/generators"
	"github.com/daytwo-dev/daytwo/internal/model/mco/redact"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// Limits on diffs. docs/reference/plans.md lists them for users.
const (
	maxDiffedBytes = 256 << 10
	maxDiffLines   = 400
	diffContext    = 3
	maxLineBytes   = 400
	// maxDecodedBytes limits the total size of the contents that one plan decodes for its diffs.
	maxDecodedBytes = 64 << 20
)

// version is a file or unit as it is on one side of a change.
type version struct {
	text string
	// absent says why the text cannot be shown, or is "".
	absent string
	// own is set if the text comes from the user's files, so that showing it reveals no secret from the cluster.
	own bool
}

// ownContents is the node configuration that the user's files define, now or in the base.
type ownContents struct {
	files map[string][]*ign.File
	units map[string][]*ign.Unit
	// lines holds the entries of every listing.
	lines   map[string]bool
	decoded int
	// secrets holds the values of the files' plain Secrets, which Flux and Helm can copy into any file.
	secrets mask.Secrets
}

func (m *poolsPlan) ownContents() *ownContents {
	if m.own != nil {
		return m.own
	}
	m.own = &ownContents{files: map[string][]*ign.File{}, units: map[string][]*ign.Unit{}, lines: map[string]bool{}}
	for _, obj := range slices.Concat(m.Files, m.Base) {
		if kind, _ := obj.Object["type"].(string); obj.GetKind() == "Secret" && (kind == "" || kind == "Opaque") &&
			!m.ShowSecrets {
			m.own.secrets.AddObject(obj.Object)
		}
	}
	for _, written := range m.ownConfigs() {
		config, err := m.Renderer.Load(written)
		if err != nil {
			continue
		}
		for _, file := range config.Ignition.Storage.Files {
			m.own.files[file.Path] = append(m.own.files[file.Path], &file)
		}
		for _, unit := range config.Ignition.Systemd.Units {
			m.own.units[unit.Name] = append(m.own.units[unit.Name], &unit)
		}
		for _, list := range listings {
			for _, line := range list(config) {
				m.own.lines[line] = true
			}
		}
	}
	return m.own
}

// ownConfigs returns the MachineConfigs of the files and of the base, as written.
func (m *poolsPlan) ownConfigs() (configs []*mcfgv1.MachineConfig) {
	for _, e := range m.EditsOf(cluster.MachineConfigs) {
		for _, written := range []*unstructured.Unstructured{e.File, e.Base} {
			if config, _ := model.Decode[mcfgv1.MachineConfig](written); config != nil && e.By == "" {
				configs = append(configs, config)
			}
		}
	}
	return configs
}

// describe fills in a cause's details and diffs.
func (m *poolsPlan) describe(cause *model.Cause, prev, next *mco.Config) {
	switch cause.Kind {
	case mco.KindFile:
		m.describeFile(cause, prev.File(cause.Name), next.File(cause.Name))
	case mco.KindUnit:
		m.compare(cause, m.unitVersion(prev.Unit(cause.Name)), m.unitVersion(next.Unit(cause.Name)))
	default:
		m.describeListing(cause, prev, next)
	}
}

func (m *poolsPlan) describeFile(cause *model.Cause, old, file *ign.File) {
	if old != nil && file != nil {
		for _, attribute := range fileAttributes {
			if was, is := attribute.of(old), attribute.of(file); was != is {
				cause.Details = append(cause.Details, fmt.Sprintf("%s changes from %s to %s", attribute.name, was, is))
			}
		}
		// The hash is not shown: even a prefix of it would confirm a guess at the contents.
		if !ptr.Equal(old.Contents.Verification.Hash, file.Contents.Verification.Hash) {
			cause.Details = append(cause.Details, "the verification hash changes")
		}
		if ptr.Equal(old.Contents.Source, file.Contents.Source) &&
			ptr.Equal(old.Contents.Compression, file.Contents.Compression) {
			return
		}
	}
	for _, f := range []*ign.File{old, file} {
		if f == nil || m.ShowSecrets || !redact.IsPrivate(f) {
			continue
		}
		why := "the file is not world-readable"
		if mco.WorldReadable(f) {
			why = "the file is one for secrets"
		}
		cause.Details = append(cause.Details, "the contents are masked, as "+why)
		return
	}
	was, is := m.fileVersion(old), m.fileVersion(file)
	if old != nil && file != nil && is.absent == "" && mco.HasContents(old, []byte(is.text)) {
		cause.Details = append(cause.Details, "the decoded contents are the same")
		return
	}
	m.compare(cause, was, is)
}

var fileAttributes = []struct {
	name string
	of   func(*ign.File) string
}{
	{"the mode", func(f *ign.File) string { return optional("%#04o", f.Mode) }},
	{"the owner", func(f *ign.File) string { return account(f.User.Name, f.User.ID) }},
	{"the group", func(f *ign.File) string { return account(f.Group.Name, f.Group.ID) }},
	{"overwrite", func(f *ign.File) string { return optional("%t", f.Overwrite) }},
	{"compression", func(f *ign.File) string { return optional("%q", f.Contents.Compression) }},
}

func optional[T any](format string, value *T) string {
	if value == nil {
		return "unset"
	}
	return fmt.Sprintf(format, *value)
}

func account(name *string, id *int) string { return ptr.Deref(name, optional("%d", id)) }

func (m *poolsPlan) fileVersion(file *ign.File) version {
	own := m.ownContents()
	if file == nil {
		return version{own: true}
	}
	if own.decoded > maxDecodedBytes {
		return version{absent: "the plan has decoded as much as it may"}
	}
	data, err := mco.Contents(file)
	own.decoded += len(data)
	switch {
	case errors.Is(err, mco.ErrTooLarge):
		own.decoded += mco.MaxContents
		return version{absent: err.Error()}
	case err != nil:
		return version{absent: err.Error()}
	case generators.IsPrediction(string(data)):
		return version{absent: "OpenShift writes them"}
	case len(data) > maxDiffedBytes:
		return version{absent: fmt.Sprintf("they are %d KiB long", len(data)>>10)}
	case !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0:
		return version{absent: fmt.Sprintf("they are %s of binary data", safetext.Count(len(data), "byte"))}
	}
	same := func(f *ign.File) bool { return ptr.Equal(f.Contents.Source, file.Contents.Source) }
	return version{text: string(data), own: m.Assumed || slices.ContainsFunc(own.files[file.Path], same)}
}

func (m *poolsPlan) unitVersion(unit *ign.Unit) version {
	if unit == nil {
		return version{own: true}
	}
	// The error is ignored, as the text itself marks each part that the snapshot has redacted.
	text, _ := mco.UnitText(unit)
	if len(text) > maxDiffedBytes {
		return version{absent: fmt.Sprintf("they are %d KiB long", len(text)>>10)}
	}
	// A unit is merged from several configs, so look for each of its parts in the user's files.
	written := map[string]bool{"": true}
	for _, own := range m.ownContents().units[unit.Name] {
		written[ptr.Deref(own.Contents, "")] = true
		for _, dropin := range own.Dropins {
			written[ptr.Deref(dropin.Contents, "")] = true
		}
	}
	foreign := func(d ign.Dropin) bool { return !written[ptr.Deref(d.Contents, "")] }
	return version{
		text: text, own: written[ptr.Deref(unit.Contents, "")] && !slices.ContainsFunc(unit.Dropins, foreign),
	}
}

// compare gives the cause a diff of whichever versions can be shown.
func (m *poolsPlan) compare(cause *model.Cause, was, is version) {
	if !m.ShowSecrets && (mask.HasPrivateKey(was.text) || mask.HasPrivateKey(is.text)) {
		cause.Details = append(cause.Details, "the contents are masked, as they hold a private key")
		return
	}
	if was.absent != "" {
		cause.Details = append(cause.Details, "the present contents are not shown: "+was.absent)
	}
	if is.absent != "" {
		cause.Details = append(cause.Details, "the new contents are not shown: "+is.absent)
		return
	}
	cause.Diff = m.diff(was.text, is.text, diffContext)
	switch {
	case is.own && was.own:
		cause.OwnDiff = cause.Diff
	case is.own:
		cause.OwnDiff = m.diff("", is.text, diffContext)
	}
}

// diff returns the hunks of a unified diff. Masking comes after it, so that a
// line whose only change is a password still shows as changed.
func (m *poolsPlan) diff(old, text string, context int) string {
	unified, err := udiff.ToUnified("", "", old, udiff.Lines(old, text), context)
	lines := strings.Split(strings.TrimSuffix(unified, "\n"), "\n")
	const header = 2
	if err != nil || len(lines) <= header {
		return ""
	}
	lines = lines[header:]
	if old == "" || text == "" {
		// An added or removed file is a single hunk, whose header is of no use.
		lines = slices.DeleteFunc(lines[1:], func(line string) bool { return strings.HasPrefix(line, `\`) })
	}
	lines = safetext.FirstLines(lines, maxDiffLines)
	show := m.maskLines(old, text)
	for i, line := range lines {
		if line != "" && strings.Contains("+- ", line[:1]) {
			line = line[:1] + show(line[1:])
		}
		lines[i] = safetext.Truncate(line, maxLineBytes)
	}
	const noHeader = "\n\n"
	return strings.TrimPrefix(m.ownContents().secrets.MaskDiff(noHeader+strings.Join(lines, "\n")+"\n"), noHeader)
}
