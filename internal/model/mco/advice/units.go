package advice

import (
	"bytes"
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	systemd "github.com/coreos/go-systemd/v22/unit"
	ign "github.com/coreos/ignition/v2/config/v3_5/types"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

var (
	// vitalServices are those without which a node does not become ready.
	vitalServices = []string{"kubelet.service", "crio.service", "NetworkManager.service"}
	// daemons are services that the OS or the MCO's templates define with one ExecStart, and that are not oneshot.
	daemons = append([]string{"chronyd.service", "sshd.service", "irqbalance.service"}, vitalServices...)
)

func (w *inspection) checkUnit(config string, unit *ign.Unit) {
	if unit == nil {
		return
	}
	if ptr.Deref(unit.Mask, false) {
		if slices.Contains(vitalServices, unit.Name) {
			w.add(Vital, config, "unit %s is masked; take the mask out", unit.Name)
		}
		return
	}
	if unit.Name == "kubelet.service" && !ptr.Deref(unit.Enabled, true) {
		w.add(Vital, config, "unit %s is disabled; take that out", unit.Name)
	}
	// From 4.20 the MCO skips a unit that it cannot find.
	if ptr.Deref(unit.Contents, "") == "" && ptr.Deref(unit.Enabled, false) && !w.version.AtLeast(4, 20) &&
		!mayExist(unit.Name, w.next) {
		w.add(AbsentUnit, config, "unit %s is enabled, and no config has its contents. Unless the OS has it, "+
			"the first node degrades after its drain; add the contents",
			unit.Name)
	}
	w.checkService(config, unit.Name)
}

// options is a unit with its drop-ins, in the order in which systemd reads them.
type options []*systemd.UnitOption

// values returns what is assigned to an option since it was last reset.
func (o options) values(section, name string) (found []string) {
	for _, option := range o {
		if option.Section == section && option.Name == name {
			if found = append(found, option.Value); option.Value == "" {
				found = nil
			}
		}
	}
	return found
}

func (o options) last(name string) string {
	values := append([]string{""}, o.values("Service", name)...)
	return values[len(values)-1]
}

func (w *inspection) checkService(config, name string) {
	if path.Ext(name) != ".service" {
		return
	}
	o := w.optionsOf(name)
	code, starts, oneshot := WillNotRun, o.values("Service", "ExecStart"), o.last("Type") == "oneshot"
	if slices.Contains(vitalServices, name) {
		code = Vital
	}
	configured := slices.ContainsFunc(o, func(option *systemd.UnitOption) bool {
		return strings.EqualFold(option.Section, "Service") || strings.EqualFold(option.Name, "ExecStart")
	})
	switch unit := w.next.Unit(name); {
	case !configured:
	case len(starts)+len(o.values("Service", "ExecStop"))+len(o.values("Unit", "SuccessAction")) == 0:
		w.add(code, config,
			"systemd refuses unit %s, which has no ExecStart under [Service]; to add to a unit of the OS, "+
				"use dropins", name)
	case len(starts) > 1 && !oneshot:
		w.add(code, config, "systemd refuses unit %s, which has several ExecStart lines; set Type=oneshot, "+
			"or start a drop-in's with an empty ExecStart=", name)
	case oneshot && (o.last("Restart") == "always" || o.last("Restart") == "on-success"):
		w.add(code, config,
			"systemd refuses unit %s, as a oneshot cannot restart after it succeeds; set Restart=on-failure", name)
	case unit != nil && ptr.Deref(unit.Enabled, false) && !slices.Contains(daemons, name) && !w.mayStart(name, o):
		w.add(WillNotRun, config,
			"unit %s is enabled, and nothing starts it; add WantedBy=multi-user.target under [Install]", name)
	}
	for _, command := range starts {
		program, _, _ := strings.Cut(strings.TrimLeft(command, `@-:+!|"'`), " ")
		program = strings.TrimRight(program, `"'`)
		file := w.next.File(program)
		switch data, known := w.read(file); {
		case strings.Contains(program, "/") && !strings.ContainsAny(program[:1], "/%$\\") &&
			!strings.HasPrefix(command, "-"):
			w.add(code, config, "systemd refuses unit %s, whose ExecStart has a relative path; make it absolute", name)
		case file != nil && ptr.Deref(file.Mode, 0o644)&0o111 == 0:
			w.add(code, config, "unit %s starts %s, which is not executable; give that file the mode 0755",
				name, file.Path)
		case known && len(data) > 0 && !bytes.HasPrefix(data, []byte("#!")) &&
			!bytes.HasPrefix(data, []byte("\x7fELF")):
			w.add(code, config, "unit %s starts %s, which names no interpreter; make #!/bin/bash its very first line",
				name, file.Path)
		}
	}
}

// optionsOf returns the options of a service and its drop-ins, or nil if some of their contents are not known.
func (w *inspection) optionsOf(name string) (all options) {
	// A snapshot does not show a daemon's own unit and drop-ins, so they are taken to be the stock ones.
	daemon, whole := slices.Contains(daemons, name), true
	inSight := func(text string, known bool) string {
		if _, redacted := mco.FindDigest(text); redacted || !known {
			whole = false
			return ""
		}
		return text
	}
	contents := func(file *ign.File) string {
		data, known := w.read(file)
		return inSight(string(data), known)
	}
	var text string
	dropins := map[string]string{}
	if file := w.next.File(mco.UnitDir + name); file != nil {
		text = contents(file)
	}
	for _, file := range w.dropinFiles(name) {
		dropins[path.Base(file.Path)] = contents(file)
	}
	if unit := w.next.Unit(name); unit != nil {
		text = cmp.Or(inSight(ptr.Deref(unit.Contents, ""), true), text)
		for _, dropin := range unit.Dropins {
			dropins[dropin.Name] = inSight(ptr.Deref(dropin.Contents, ""), true)
		}
	}
	if daemon {
		text = cmp.Or(text, "[Service]\nExecStart=stock")
	} else if text == "" || !whole {
		return nil
	}
	texts := []string{text}
	for _, dropin := range slices.Sorted(maps.Keys(dropins)) {
		texts = append(texts, dropins[dropin])
	}
	for _, text := range texts {
		parsed, err := systemd.DeserializeOptions(strings.NewReader(text))
		if err != nil {
			// If the text is in systemd.units, the render already reports the error.
			return nil
		}
		all = append(all, parsed...)
	}
	return all
}

// unitOfDropin returns the unit in whose directory of drop-ins a file is, or "".
func unitOfDropin(file string) string {
	dir := path.Dir(file)
	if unit, ok := strings.CutSuffix(path.Base(dir), ".d"); ok && path.Dir(dir)+"/" == mco.UnitDir {
		return unit
	}
	return ""
}

func (w *inspection) dropinFiles(unit string) []*ign.File {
	if w.dropins == nil {
		w.dropins = map[string][]*ign.File{}
		for _, file := range w.next.Ignition.Storage.Files {
			if of := unitOfDropin(file.Path); of != "" && path.Ext(file.Path) == ".conf" {
				w.dropins[of] = append(w.dropins[of], w.next.File(file.Path))
			}
		}
	}
	return w.dropins[unit]
}

// mayStart reports whether a service has an [Install] section, or another unit may start it.
func (w *inspection) mayStart(name string, o options) bool {
	if strings.Contains(name, "@") || slices.ContainsFunc(o, func(option *systemd.UnitOption) bool {
		return option.Section == "Install"
	}) {
		return true
	}
	if w.named == nil {
		w.named = map[string]bool{}
		for i, unit := range w.next.Ignition.Systemd.Units {
			text, _ := mco.UnitText(&w.next.Ignition.Systemd.Units[i])
			for _, word := range strings.Fields(strings.ReplaceAll(text, "=", " ")) {
				w.named[word] = w.named[word] || word != unit.Name
			}
		}
	}
	stem := strings.TrimSuffix(name, ".service")
	return w.named[name] || slices.ContainsFunc([]string{".timer", ".path", ".socket"}, func(kind string) bool {
		return w.next.Unit(stem+kind) != nil || w.next.File(mco.UnitDir+stem+kind) != nil
	})
}

// templateUnits are the MCO's own units that users' configs enable. Without a cluster their contents are not known.
var templateUnits = []string{
	"kubens.service", "kubelet.service", "nodeip-configuration.service", "ovs-configuration.service",
}

// mayExist reports whether a unit without contents may still exist on the node, such as from the OS or an extension.
func mayExist(name string, c *mco.Config) bool {
	if prefix, _, instance := strings.Cut(name, "@"); instance && c.Unit(prefix+"@"+path.Ext(name)) != nil &&
		name != prefix+"@"+path.Ext(name) {
		return true
	}
	return mco.IsStockUnit(name) || slices.Contains(templateUnits, name) || c.File(mco.UnitDir+name) != nil ||
		len(c.Extensions) > 0
}
