package mco

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/BurntSushi/toml"
	ign "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"github.com/vincent-petithory/dataurl"
	"k8s.io/utils/ptr"
)

// Limits on what compressed contents may expand to.
const (
	// MaxContents is for one file.
	MaxContents = 32 << 20
	// MaxTotalContents is for all the files that one call looks at.
	MaxTotalContents = 128 << 20
)

// Reasons why a file's contents cannot be read.
var (
	ErrRedacted  = errors.New("the snapshot holds only a digest of the contents")
	ErrNotInline = errors.New("the source is not a data URL")
	ErrNotGzip   = errors.New("compression is gzip, but the contents are not")
	ErrTooLarge  = fmt.Errorf("the contents expand past the limit of %d MiB for a file, or %d MiB in all",
		MaxContents>>20, MaxTotalContents>>20)
)

// Contents returns the bytes that a node writes for the file.
func Contents(file *ign.File) ([]byte, error) {
	return contents(file, MaxContents)
}

func contents(file *ign.File, limit int) ([]byte, error) {
	if file.Contents.Source == nil {
		return nil, nil
	}
	data, err := decodeDataURL(*file.Contents.Source)
	if err != nil {
		return nil, err
	}
	if d, ok := FindDigest(*file.Contents.Source); ok {
		switch {
		case isGzip(file) && d.Gunzipped == "":
			return nil, ErrNotGzip
		case isGzip(file) && d.Gunzipped == tooLarge:
			return nil, ErrTooLarge
		}
		return nil, ErrRedacted
	}
	if isGzip(file) {
		return gunzip(data, limit)
	}
	return data, nil
}

// allowance is the part of MaxTotalContents that is not yet used.
type allowance int

// contents is Contents within the allowance, which only decompression uses up.
func (a *allowance) contents(file *ign.File) ([]byte, error) {
	limit := min(int(*a), MaxContents)
	data, err := contents(file, limit)
	if errors.Is(err, ErrTooLarge) || errors.Is(err, ErrNotGzip) {
		// Charge the worst case, as a gzip stream can fail at its very end, after it was fully decompressed.
		const bestRatio = 1032
		*a -= allowance(min(limit, bestRatio*len(*file.Contents.Source)))
	} else if isGzip(file) {
		*a -= allowance(len(data))
	}
	return data, err
}

// CheckContents refuses a gzip bomb among the configs. Its error is an *InvalidError that names the config, though the
// MCO itself would accept it.
func (r *Renderer) CheckContents(configs []mcfgv1.MachineConfig) error {
	left := allowance(MaxTotalContents)
	for i := range configs {
		// A config that does not parse is for Render to report.
		ignition, _ := r.Ignition(&configs[i])
		for _, file := range ignition.Storage.Files {
			if !isGzip(&file) {
				continue
			}
			if _, err := left.contents(&file); errors.Is(err, ErrTooLarge) {
				return &InvalidError{Config: configs[i].Name, Reason: fmt.Sprintf("file %s: %v", file.Path, err)}
			}
		}
	}
	return nil
}

func isGzip(file *ign.File) bool { return ptr.Deref(file.Contents.Compression, "") == "gzip" }

func decodeDataURL(source string) ([]byte, error) {
	if !strings.HasPrefix(source, "data:") {
		return nil, ErrNotInline
	}
	url, err := dataurl.DecodeString(source)
	if err != nil {
		return nil, ErrNotInline // The library's error may quote the contents.
	}
	return url.Data, nil
}

func gunzip(data []byte, limit int) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, ErrNotGzip
	}
	plain, err := io.ReadAll(io.LimitReader(reader, int64(limit)+1))
	switch {
	case len(plain) > limit:
		return nil, ErrTooLarge
	case err != nil:
		return nil, ErrNotGzip
	}
	return plain, nil
}

// Inline returns an Ignition resource with the data in a data URL.
func Inline(data []byte) ign.Resource {
	return ign.Resource{
		Source: ptr.To("data:text/plain;charset=utf-8;base64," + base64.StdEncoding.EncodeToString(data)),
	}
}

// HasContents reports whether a node writes exactly these bytes for the file, even if the file is a digest.
func HasContents(file *ign.File, data []byte) bool {
	own, err := Contents(file)
	if errors.Is(err, ErrRedacted) {
		d, sum := digestOf(file)
		return sum == d.Sum(data)
	}
	return err == nil && bytes.Equal(own, data)
}

// SameBytes reports whether two files decode to the same bytes, even if either is a digest.
func SameBytes(a, b *ign.File) bool {
	dataA, errA := Contents(a)
	if errA == nil {
		return HasContents(b, dataA)
	}
	dataB, errB := Contents(b)
	if errB == nil {
		return HasContents(a, dataB)
	}
	if !errors.Is(errA, ErrRedacted) || !errors.Is(errB, ErrRedacted) {
		return false
	}
	_, sumA := digestOf(a)
	_, sumB := digestOf(b)
	return sumA == sumB
}

// digestOf returns a redacted file's digest, and that digest's checksum of the bytes that a node writes.
func digestOf(file *ign.File) (Digest, string) {
	d, _ := FindDigest(*file.Contents.Source)
	if isGzip(file) {
		return d, d.Gunzipped
	}
	return d, d.Bytes
}

// WorldReadable reports whether every user of a node may read the file. Without a mode it gets 0644.
func WorldReadable(file *ign.File) bool { return ptr.Deref(file.Mode, 0o644)&0o004 != 0 }

// UnitText returns a unit's settings, contents and drop-ins as text for a diff. If any part is redacted, the text has a
// placeholder there and the error is ErrRedacted.
func UnitText(unit *ign.Unit) (string, error) {
	var text strings.Builder
	var err error
	write := func(contents *string) {
		body := ptr.Deref(contents, "")
		if _, ok := FindDigest(body); ok {
			body, err = "# (not in the snapshot)", ErrRedacted
		}
		if body != "" {
			text.WriteString(strings.TrimSuffix(body, "\n") + "\n")
		}
	}
	if unit.Enabled != nil {
		fmt.Fprintf(&text, "# enabled: %t\n", *unit.Enabled)
	}
	if unit.Mask != nil {
		fmt.Fprintf(&text, "# mask: %t\n", *unit.Mask)
	}
	write(unit.Contents)
	for _, dropin := range unit.Dropins {
		fmt.Fprintf(&text, "# drop-in: %s\n", dropin.Name)
		write(dropin.Contents)
	}
	return text.String(), err
}

// DefaultRuntime returns "runc" or "other" and the path of the CRI-O drop-in that sets it, or nothing if no file sets
// CRI-O's default runtime.
func (c *Config) DefaultRuntime() (runtime, from string) {
	left := allowance(MaxTotalContents)
	for _, file := range c.Ignition.Storage.Files {
		if path.Dir(file.Path) != CRIOConfDir || file.Path < from {
			continue
		}
		data, err := left.contents(&file)
		set := runtimeIn(data)
		if errors.Is(err, ErrRedacted) {
			d, _ := digestOf(&file)
			set = d.Runtime
		}
		if set != "" {
			runtime, from = set, file.Path
		}
	}
	return runtime, from
}

func runtimeIn(data []byte) string {
	var conf struct {
		CRIO struct {
			Runtime struct {
				Default string `toml:"default_runtime"`
			}
		}
	}
	if !bytes.Contains(data, []byte("default_runtime")) || toml.Unmarshal(data, &conf) != nil {
		return ""
	}
	if name := conf.CRIO.Runtime.Default; name == "" || name == "runc" {
		return name
	}
	return "other"
}
