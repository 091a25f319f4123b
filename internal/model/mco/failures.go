package mco

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	ign "github.com/coreos/ignition/v2/config/v3_5/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// Stage says how far a node gets before it fails.
type Stage string

// The values of Stage, in order.
const (
	// BeforeDrain leaves the node untouched.
	BeforeDrain Stage = "before the drain"
	// AfterDrain leaves a drained node cordoned, and a revert alone does not bring it back.
	AfterDrain Stage = "after the drain"
	// AtServiceAction means that a reload or restart fails; the node then rolls its files back.
	AtServiceAction Stage = "at the last step"
)

// Failure is a change that renders, but leaves the first node Degraded and stalls its pool.
type Failure struct {
	Subject
	Stage  Stage  `json:"stage"`
	Reason string `json:"reason"`
}

// What a stock RHCOS node has.
var (
	// All other top-level directories are read-only, and so is / itself.
	writableTrees = []string{
		"/etc", "/var", "/usr/local", "/opt", "/home", "/root", "/srv", "/mnt", "/media", "/run", "/tmp", "/dev",
	}
	stockUsers = sets.New(
		strings.Fields(`root core adm bin chrony clevis containers daemon dbus dnsmasq ftp games halt lp mail nfsnobody
		nobody openvswitch operator polkitd rpc rpcuser shutdown sshd sssd sync systemd-coredump systemd-oom tss
		unbound`)...)
	stockGroups = sets.New(
		strings.Fields(
			`root core adm audio bin cdrom chrony clevis containers daemon dbus dialout dip disk dnsmasq floppy ftp
		games hugetlbfs input kmem kvm lock lp mail man mem nfsnobody nobody openvswitch polkitd render rpc rpcuser sgx
		ssh_keys sshd sssd sudo sys systemd-coredump systemd-journal systemd-oom tape tss tty unbound users utempter
		utmp video wheel`)...)
	stockUnits = sets.New(
		strings.Fields(
			`NetworkManager.service auditd.service chronyd.service crio.service irqbalance.service iscsid.service
		iscsi.service iscsid.socket multipathd.socket nvmf-autoconnect.service rpcbind.service fstrim.timer
		podman.socket kdump.service multipathd.service openvswitch.service sshd.service systemd-journald.service
		systemd-sysctl.service`)...)
)

func (o *Outcome) fail(s Subject, stage Stage, format string, args ...any) {
	o.Failures = append(o.Failures, Failure{s, stage, fmt.Sprintf(format, args...)})
}

func (o *Outcome) findFailures(v Version, prev, next *Config) {
	o.checkWrites(prev, next)
	if differs(extensions, prev, next) {
		if err := checkExtensions(v, next.Extensions); err != nil {
			o.fail(extensions, AfterDrain, "%v", err)
		}
	}
	checked := map[Action]bool{}
	for _, action := range o.Actions {
		if action.Service != "" && !checked[action] {
			checked[action] = true
			o.checkService(action, prev, next)
		}
	}
}

// checkWrites finds the files of next that a node cannot write. The node writes them all before it deletes any file of
// prev, so old files can still conflict with new ones.
func (o *Outcome) checkWrites(prev, next *Config) {
	tree, owners, left := newTree(prev, next), newOwners(prev, next), allowance(MaxTotalContents)
	for i := range next.Ignition.Storage.Files {
		file := &next.Ignition.Storage.Files[i]
		subject := Subject{KindFile, file.Path}
		if source := file.Contents.Source; source != nil && !strings.HasPrefix(*source, "data:") {
			o.fail(subject, AfterDrain,
				"the source of %s is not a data URL, and a running node fetches nothing; put the contents inline",
				file.Path)
			continue
		}
		old := prev.File(file.Path)
		if old != nil && same(old, file) {
			continue
		}
		if isGzip(file) {
			if _, err := left.contents(file); errors.Is(err, ErrNotGzip) {
				o.fail(subject, AfterDrain, "%s: %v%s", file.Path, err, inheritanceHint(next, subject))
			} else if errors.Is(err, ErrTooLarge) {
				o.Unknown = append(o.Unknown, fmt.Sprintf("whether %s can be written: %v", file.Path, err))
			}
		}
		if reason := tree.obstacle(file.Path); old == nil && reason != "" {
			o.fail(subject, AfterDrain, "%s cannot be written: %s", file.Path, reason)
		}
		if owner := owners.missing(file); owner != "" && next.customImage {
			o.Unknown = append(o.Unknown,
				fmt.Sprintf("whether the custom OS image has the %s, who owns %s", owner, file.Path))
		} else if owner != "" {
			o.fail(subject, AfterDrain, "%s belongs to the %s, which RHCOS does not have; give a numeric id",
				file.Path, owner)
		}
	}
}

func inheritanceHint(c *Config, s Subject) string {
	if !c.version.inheritsCompression() || len(c.origins[s]) < 2 {
		return ""
	}
	return fmt.Sprintf(`; in %s an override inherits compression from %s unless it sets compression: ""`, c.version,
		c.origins[s][0])
}

// tree knows which paths are files, and which are directories because a file lies below them.
type tree struct {
	files sets.Set[string]
	below map[string]string
	// mounts holds the filesystems that the config adds.
	mounts []string
}

func newTree(prev, next *Config) tree {
	t := tree{files: sets.New[string](), below: map[string]string{}}
	for _, c := range []*Config{prev, next} {
		for _, file := range c.Ignition.Storage.Files {
			t.files.Insert(file.Path)
		}
	}
	for _, file := range prev.Ignition.Storage.Files {
		for dir := path.Dir(file.Path); dir != "/" && t.below[dir] == ""; dir = path.Dir(dir) {
			t.below[dir] = file.Path
		}
	}
	for _, filesystem := range prev.Ignition.Storage.Filesystems {
		t.mounts = append(t.mounts, ptr.Deref(filesystem.Path, ""))
	}
	return t
}

// obstacle returns why a new file cannot be made at the path, or "".
func (t tree) obstacle(file string) string {
	for dir := path.Dir(file); dir != "/"; dir = path.Dir(dir) {
		if t.files.Has(dir) {
			return dir + " is a file, not a directory"
		}
	}
	if inside := t.below[file]; inside != "" {
		return "it is a directory, which holds " + inside
	}
	holds := func(dir string) bool { return dir != "" && strings.HasPrefix(file, dir+"/") }
	if !slices.ContainsFunc(writableTrees, holds) && !slices.ContainsFunc(t.mounts, holds) {
		return "it is on the read-only tree; use /etc, /var, /opt or /usr/local"
	}
	return ""
}

// owners holds the accounts that a node is known to have beyond the stock ones.
type owners struct{ users, groups sets.Set[string] }

func newOwners(prev, next *Config) owners {
	o := owners{sets.New(""), sets.New("")}
	for _, file := range prev.Ignition.Storage.Files {
		o.users.Insert(ptr.Deref(file.User.Name, ""))
		o.groups.Insert(ptr.Deref(file.Group.Name, ""))
	}
	for _, user := range prev.Ignition.Passwd.Users {
		o.users.Insert(user.Name)
		o.groups.Insert(user.Name)
	}
	for _, group := range next.Ignition.Passwd.Groups {
		o.groups.Insert(group.Name)
	}
	return o
}

func (o owners) missing(file *ign.File) string {
	if name := ptr.Deref(file.User.Name, ""); !stockUsers.Has(name) && !o.users.Has(name) {
		return fmt.Sprintf("user %q", name)
	}
	if name := ptr.Deref(file.Group.Name, ""); !stockGroups.Has(name) && !o.groups.Has(name) {
		return fmt.Sprintf("group %q", name)
	}
	return ""
}

func (o *Outcome) checkService(action Action, prev, next *Config) {
	subject := Subject{KindUnit, action.Service}
	if unit := next.Unit(action.Service); unit != nil && ptr.Deref(unit.Mask, false) {
		o.fail(subject, AtServiceAction, "%s of %s fails, as the unit is masked", action.Type, action.Service)
	} else if prev.defines(action.Service) && !next.defines(action.Service) && !IsStockUnit(action.Service) {
		o.fail(subject, AtServiceAction,
			"%s of %s fails, as this change deletes the unit; take that action out of the policy first", action.Type,
			action.Service)
	}
}

func (c *Config) defines(name string) bool {
	unit := c.Unit(name)
	return unit != nil && ptr.Deref(unit.Contents, "") != "" || c.File(UnitDir+name) != nil
}

// IsStockUnit reports whether RHCOS itself ships the unit, so that it still exists after it is removed from a config.
func IsStockUnit(name string) bool { return stockUnits.Has(name) }
