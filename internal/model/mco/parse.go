package mco

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	ignerrors "github.com/coreos/ignition/v2/config/shared/errors"
	v30 "github.com/coreos/ignition/v2/config/v3_0/types"
	v31 "github.com/coreos/ignition/v2/config/v3_1/types"
	v32 "github.com/coreos/ignition/v2/config/v3_2/types"
	v33 "github.com/coreos/ignition/v2/config/v3_3/types"
	v34 "github.com/coreos/ignition/v2/config/v3_4/types"
	ign "github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/coreos/ignition/v2/config/validate"
	"github.com/coreos/vcontext/report"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"
)

// InvalidError says why a pool does not render. The pool turns RenderDegraded
// and keeps its old target, so every other change to it waits too.
type InvalidError struct {
	// Config names the MachineConfig at fault, if a single one is.
	Config string
	Reason string
	// NewerIgnition is set if the config's Ignition version is newer than any
	// that the model reads, so that a later release may accept it.
	NewerIgnition bool
}

func (e *InvalidError) Error() string {
	if e.Config == "" {
		return e.Reason
	}
	return fmt.Sprintf("MachineConfig %s: %s", e.Config, e.Reason)
}

const (
	defaultKernel  = "default"
	realtimeKernel = "realtime"
	kernel64kPages = "64k-pages"

	permissionBits = 0o777
	specialBits    = 0o7000
)

// schemas holds the type of each Ignition version.
var schemas = map[string]reflect.Type{
	"2.0.0": reflect.TypeFor[config2](),
	"2.1.0": reflect.TypeFor[config2](),
	"2.2.0": reflect.TypeFor[config2](),
	"3.0.0": reflect.TypeFor[v30.Config](),
	"3.1.0": reflect.TypeFor[v31.Config](),
	"3.2.0": reflect.TypeFor[v32.Config](),
	"3.3.0": reflect.TypeFor[v33.Config](),
	"3.4.0": reflect.TypeFor[v34.Config](),
	"3.5.0": reflect.TypeFor[ign.Config](),
}

var errNewerIgnition = errors.New("newer than the model reads")

// HasIgnition reports whether spec.config is present.
func HasIgnition(config *mcfgv1.MachineConfig) bool {
	raw := config.Spec.Config.Raw
	return len(raw) > 0 && string(raw) != "null"
}

// IgnitionVersion returns the version that an Ignition config declares.
func IgnitionVersion(raw []byte) (string, error) {
	var header struct{ Ignition struct{ Version string } }
	if err := json.Unmarshal(raw, &header); err != nil {
		return "", explainJSON(err)
	}
	return header.Ignition.Version, nil
}

// parseIgnition reads any spec version that the release accepts, and converts it to the newest.
func parseIgnition(v Version, raw []byte) (ign.Config, error) {
	declared, err := IgnitionVersion(raw)
	if err != nil {
		return ign.Config{}, err
	}
	var config ign.Config
	switch declared {
	case "2.0.0", "2.1.0", "2.2.0":
		// The MCO converts to 3.0 first, which lacks some schemes and hashes just as spec 2 does.
		if config, err = parseIgnition2(declared, raw); err == nil {
			config.Ignition.Version = "3.0.0"
			config, err = parseIgnition3("3.0.0", mustJSON(config))
		}
	case "3.0.0", "3.1.0", "3.2.0", "3.3.0":
		if config, err = parseIgnition3(declared, raw); v.clearsSpecialModeBits() {
			clearSpecialBits(&config.Storage)
		}
	case "3.4.0", v.IgnitionVersion():
		config, err = parseIgnition3(declared, raw)
	default:
		err = unsupportedVersion(v, declared)
	}
	if err != nil {
		return ign.Config{}, err
	}
	return config, checkModes(config)
}

func unsupportedVersion(v Version, declared string) error {
	if declared == "" {
		return fmt.Errorf("spec.config lacks ignition.version; set it to %s, or leave spec.config out",
			v.IgnitionVersion())
	}
	err := fmt.Errorf("OpenShift %s takes ignition.version 2.0.0 to 2.2.0 and 3.0.0 to %s, not %q", v,
		v.IgnitionVersion(), declared)
	if parsed, bad := version.ParseSemantic(declared); bad == nil &&
		parsed.GreaterThan(version.MustParseSemantic(ign.MaxVersion.String())) {
		return fmt.Errorf("%w, which is %w", err, errNewerIgnition)
	}
	return err
}

// parseIgnition3 reads and validates a config with the library's types for its
// own version, which lack the keys of later ones. Each later version only adds
// keys, so JSON converts it. The library's ParseCompatibleVersion gives the same,
// but takes three times as long, most of it to find line numbers for its report.
func parseIgnition3(declared string, raw []byte) (ign.Config, error) {
	own := reflect.New(schemas[declared])
	if err := json.Unmarshal(raw, own.Interface()); err != nil {
		return ign.Config{}, explainJSON(err)
	}
	config, newest := own.Elem().Interface().(ign.Config)
	if !newest {
		if err := json.Unmarshal(mustJSON(own.Interface()), &config); err != nil {
			return ign.Config{}, explainJSON(err)
		}
		config.Ignition.Version = ign.MaxVersion.String()
	}
	return config, explainReport(config, validate.ValidateWithContext(own.Elem().Interface(), nil))
}

func clearSpecialBits(storage *ign.Storage) {
	reset := func(mode *int) {
		if mode != nil {
			*mode &^= specialBits
		}
	}
	for _, file := range storage.Files {
		reset(file.Mode)
	}
	for _, directory := range storage.Directories {
		reset(directory.Mode)
	}
}

// validateIgnition validates a merged config, which can be invalid even if all its sources are valid.
func validateIgnition(config ign.Config) error {
	if err := explainReport(config, validate.ValidateWithContext(config, nil)); err != nil {
		return err
	}
	return checkModes(config)
}

func checkModes(config ign.Config) error {
	for _, file := range config.Storage.Files {
		if err := checkMode(file.Path, file.Mode); err != nil {
			return err
		}
	}
	return nil
}

func checkMode(path string, mode *int) error {
	m := ptr.Deref(mode, 0)
	if m >= 0 && m <= permissionBits {
		return nil
	}
	remedy := "setuid, setgid and sticky bits are refused"
	if meant, ok := MeantAsOctal(m); ok {
		remedy = fmt.Sprintf("it is read as decimal, so write 0%d or %d", m, meant)
	}
	return &entryError{Subject{KindFile, path}, fmt.Sprintf("mode %d (%#o) is outside 0 to 0777; %s", m, m, remedy)}
}

// MeantAsOctal reads a mode's three decimal digits as octal, which is what an author who left out the leading zero
// meant. It reports whether the digits can be read that way.
func MeantAsOctal(mode int) (int, bool) {
	owner, group, other := mode/100, mode/10%10, mode%10
	return owner<<6 | group<<3 | other, mode >= 100 && max(owner, group, other) <= 7
}

// entryError is an error in one file or unit. Its subject lets a failed merge name the configs that caused it.
type entryError struct {
	subject Subject
	reason  string
}

func (e *entryError) Error() string {
	return fmt.Sprintf("%s %s: %s", e.subject.Kind, e.subject.Name, e.reason)
}

func explainJSON(err error) error {
	var wrongType *json.UnmarshalTypeError
	if !errors.As(err, &wrongType) {
		return fmt.Errorf("spec.config is not JSON: %w", err)
	}
	field := []string{"spec.config"}
	for name := range strings.SplitSeq(wrongType.Field, ".") {
		// Embedded Go structs show up in the field's path, though not in the JSON.
		if name != "" && name != "Node" && name != "node2" && !strings.Contains(name, "Embedded") {
			field = append(field, strings.ToLower(name[:1])+name[1:])
		}
	}
	got, _, _ := strings.Cut(wrongType.Value, " ")
	return fmt.Errorf("%s must be of type %s, not %s", strings.Join(field, "."), wrongType.Type.Kind(), got)
}

// explainReport turns the first error of an Ignition report into one that
// names the file or unit, where the report has only a position in a list.
func explainReport(config ign.Config, findings report.Report) error {
	i := slices.IndexFunc(findings.Entries, func(e report.Entry) bool { return e.Kind.IsFatal() })
	if i < 0 {
		return nil
	}
	where, message := findings.Entries[i].Context.Path, findings.Entries[i].Message
	inUnit := len(where) > 0 && where[0] == "systemd"
	subject, ok := subjectAt(config, where)
	if ok {
		where = where[3:]
	}
	steps := make([]string, len(where))
	for i, step := range where {
		steps[i] = fmt.Sprint(step)
	}
	if len(steps) > 0 {
		message = strings.Join(steps, ".") + ": " + withoutContents(inUnit, steps[len(steps)-1], message)
	}
	if !ok {
		return errors.New(message)
	}
	return &entryError{subject, message}
}

// withoutContents replaces the messages that depend on a value which may be secret. Some of them quote it, and a plan
// from a snapshot, which lacks the value, must give the same message.
func withoutContents(inUnit bool, field, message string) string {
	switch {
	case inUnit && field == "contents":
		return "does not parse as a systemd unit file"
	case field == "hash" && message != ignerrors.ErrVerificationAndNilSource.Error():
		return "is neither sha256- nor sha512- followed by such a sum"
	case field == "source" && message != ignerrors.ErrSourceRequired.Error():
		return "is neither a data URL that decodes (percent-encode spaces, or use base64) nor an http, https, tftp, " +
			"s3, gs or arn URL"
	}
	return message
}

func subjectAt(config ign.Config, where []any) (Subject, bool) {
	if len(where) < 3 {
		return Subject{}, false
	}
	i, _ := where[2].(int)
	switch {
	case where[1] == "files" && i < len(config.Storage.Files):
		return Subject{KindFile, config.Storage.Files[i].Path}, true
	case where[1] == "units" && i < len(config.Systemd.Units):
		return Subject{KindUnit, config.Systemd.Units[i].Name}, true
	}
	return Subject{}, false
}

// validateSpec checks the fields of a source config that lie outside its Ignition.
func validateSpec(v Version, config *mcfgv1.MachineConfig) error {
	kernels := []string{defaultKernel, realtimeKernel}
	if v.has64kPages() {
		kernels = append(kernels, kernel64kPages)
	}
	if kernel := config.Spec.KernelType; kernel != "" && !slices.Contains(kernels, kernel) {
		return fmt.Errorf("kernelType %q is not one of %s", kernel, strings.Join(kernels, ", "))
	}
	// The MCO's check of extensions sits inside its check of spec.config.
	if !v.ChecksAtRender() || !HasIgnition(config) {
		return nil
	}
	return checkExtensions(v, config.Spec.Extensions)
}

func checkExtensions(v Version, names []string) error {
	known := v.Extensions()
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("OpenShift %s has no extension %q; it has %s", v, name, strings.Join(known, ", "))
		}
	}
	return nil
}
