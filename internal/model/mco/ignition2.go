package mco

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	ign "github.com/coreos/ignition/v2/config/v3_5/types"
	"k8s.io/utils/ptr"
)

// The Ignition library reads only spec 3, so spec 2 is declared here. Where
// the two agree on a shape, the spec 3 type is used.
type (
	config2 struct {
		Ignition struct {
			Version string
			Config  struct {
				Append  []resource2
				Replace *resource2
			}
			Security struct {
				TLS struct{ CertificateAuthorities []resource2 }
			}
			Timeouts ign.Timeouts
		}
		Passwd struct {
			Users  []user2
			Groups []group2
		}
		Storage struct {
			Files       []file2
			Directories []directory2
			Links       []link2
			Disks       []ign.Disk
			Raid        []ign.Raid
			Filesystems []struct {
				Name, Path string
				Mount      json.RawMessage
			}
		}
		Systemd  struct{ Units []unit2 }
		Networkd struct{ Units []json.RawMessage }
	}
	resource2 struct {
		Source, Compression string
		Verification        ign.Verification
	}
	owner2 struct {
		ID   *int
		Name string
	}
	node2 struct {
		Filesystem, Path string
		User, Group      owner2
		Overwrite        *bool
	}
	file2 struct {
		node2
		Contents resource2
		Mode     *int
		Append   bool
	}
	directory2 struct {
		node2
		Mode *int
	}
	link2 struct {
		node2
		Target string
		Hard   bool
	}
	unit2 struct {
		Name, Contents string
		Enable, Mask   bool
		Enabled        *bool
		Dropins        []struct{ Name, Contents string }
	}
	user2 struct {
		Name, Gecos, HomeDir, PrimaryGroup, Shell    string
		NoCreateHome, NoUserGroup, NoLogInit, System bool
		PasswordHash                                 *string
		UID                                          *int
		Groups                                       []ign.Group
		SSHAuthorizedKeys                            []ign.SSHAuthorizedKey
	}
	group2 struct {
		Name, PasswordHash string
		Gid                *int
		System             bool
	}
)

const (
	rootFilesystem = "root"
	coreUser       = "core"
)

// parseIgnition2 converts a spec 2 config exactly as the MCO does. Its quirks matter, as they decide whether a later
// migration to spec 3 causes a rollout.
func parseIgnition2(declared string, raw []byte) (ign.Config, error) {
	var old config2
	if err := json.Unmarshal(raw, &old); err != nil {
		return ign.Config{}, explainJSON(err)
	}
	if declared != "2.2.0" {
		old.limitTo21()
	}
	if declared == "2.0.0" {
		old.limitTo20()
	}
	if err := old.check(); err != nil {
		return ign.Config{}, err
	}
	return ign.Config{
		Ignition: old.ignition(),
		Passwd:   old.passwd(),
		Storage:  old.storage(),
		Systemd:  ign.Systemd{Units: old.units()},
	}, nil
}

// limitTo21 drops what spec 2.2 added. Before it, a mode could not be absent.
func (c *config2) limitTo21() {
	c.Ignition.Security.TLS.CertificateAuthorities = nil
	for i := range c.Storage.Files {
		f := &c.Storage.Files[i]
		f.Overwrite, f.Append, f.Mode = nil, false, ptr.To(ptr.Deref(f.Mode, 0))
	}
	for i := range c.Storage.Directories {
		d := &c.Storage.Directories[i]
		d.Overwrite, d.Mode = nil, ptr.To(ptr.Deref(d.Mode, 0))
	}
	for i := range c.Storage.Links {
		c.Storage.Links[i].Overwrite = nil
	}
}

// limitTo20 drops what spec 2.1 added. Before it, an owner was a number and could not be absent.
func (c *config2) limitTo20() {
	c.Ignition.Timeouts = ign.Timeouts{}
	c.Storage.Directories, c.Storage.Links = nil, nil
	for i := range c.Storage.Files {
		f := &c.Storage.Files[i]
		f.User, f.Group = owner2{ID: ptr.To(ptr.Deref(f.User.ID, 0))}, owner2{ID: ptr.To(ptr.Deref(f.Group.ID, 0))}
	}
	for i := range c.Systemd.Units {
		c.Systemd.Units[i].Enabled = nil
	}
	for i, u := range c.Passwd.Users {
		c.Passwd.Users[i] = user2{Name: u.Name, PasswordHash: u.PasswordHash, SSHAuthorizedKeys: u.SSHAuthorizedKeys}
	}
}

func (c *config2) check() error {
	if len(c.Networkd.Units) > 0 {
		return errors.New("networkd units cannot be converted from Ignition 2; nodes run NetworkManager")
	}
	for _, user := range c.Passwd.Users {
		if user.Name != coreUser {
			return fmt.Errorf("user %q cannot be converted from Ignition 2; only core can", user.Name)
		}
	}
	for _, filesystem := range c.Storage.Filesystems {
		if filesystem.Name != rootFilesystem {
			return fmt.Errorf("filesystem %q cannot be converted from Ignition 2; only root can", filesystem.Name)
		}
	}
	var faults []error
	for _, file := range c.Storage.Files {
		faults = append(faults, file.check(), checkMode(file.Path, file.Mode))
	}
	for _, directory := range c.Storage.Directories {
		faults = append(faults, directory.check())
	}
	for _, link := range c.Storage.Links {
		faults = append(faults, link.check())
	}
	if i := slices.IndexFunc(faults, func(err error) bool { return err != nil }); i >= 0 {
		return faults[i]
	}
	return nil
}

func (n node2) check() error {
	switch {
	case n.Filesystem != rootFilesystem:
		return fmt.Errorf("%s: Ignition 2 needs filesystem: root", n.Path)
	case !path.IsAbs(n.Path):
		return fmt.Errorf("%s: the path is not absolute", n.Path)
	}
	return nil
}

func (c *config2) ignition() ign.Ignition {
	section := ign.Ignition{Timeouts: c.Ignition.Timeouts}
	for _, r := range c.Ignition.Config.Append {
		section.Config.Merge = append(section.Config.Merge, r.convert())
	}
	if r := c.Ignition.Config.Replace; r != nil {
		section.Config.Replace = r.convert()
	}
	for _, r := range c.Ignition.Security.TLS.CertificateAuthorities {
		section.Security.TLS.CertificateAuthorities = append(section.Security.TLS.CertificateAuthorities, r.convert())
	}
	return section
}

// passwd folds every entry for core into the last one, whose keys come first.
func (c *config2) passwd() ign.Passwd {
	var passwd ign.Passwd
	for _, g := range c.Passwd.Groups {
		passwd.Groups = append(passwd.Groups, ign.PasswdGroup{
			Name: g.Name, Gid: g.Gid, PasswordHash: unlessZero(g.PasswordHash), System: unlessZero(g.System),
		})
	}
	if len(c.Passwd.Users) == 0 {
		return passwd
	}
	var keys keyed[ign.SSHAuthorizedKey]
	for _, user := range slices.Backward(c.Passwd.Users) {
		for _, key := range user.SSHAuthorizedKeys {
			*keys.at(string(key)) = key
		}
	}
	u := c.Passwd.Users[len(c.Passwd.Users)-1]
	passwd.Users = []ign.PasswdUser{{
		Name: u.Name, PasswordHash: u.PasswordHash, SSHAuthorizedKeys: keys.values(), UID: u.UID, Groups: u.Groups,
		Gecos: unlessZero(u.Gecos), HomeDir: unlessZero(u.HomeDir), PrimaryGroup: unlessZero(u.PrimaryGroup),
		Shell: unlessZero(u.Shell), NoCreateHome: unlessZero(u.NoCreateHome), NoUserGroup: unlessZero(u.NoUserGroup),
		NoLogInit: unlessZero(u.NoLogInit), System: unlessZero(u.System),
	}}
	return passwd
}

// storage keeps the last file of each path. The MCO finds it by walking the list backwards, and leaves the result in
// reverse order.
func (c *config2) storage() ign.Storage {
	storage := ign.Storage{Disks: c.Storage.Disks, Raid: c.Storage.Raid}
	seen := map[string]bool{}
	for _, file := range slices.Backward(c.Storage.Files) {
		if !seen[file.Path] {
			seen[file.Path] = true
			storage.Files = append(storage.Files, file.convert())
		}
	}
	for _, d := range c.Storage.Directories {
		storage.Directories = append(storage.Directories, ign.Directory{
			Node: d.convert(), DirectoryEmbedded1: ign.DirectoryEmbedded1{Mode: d.Mode},
		})
	}
	for _, l := range c.Storage.Links {
		storage.Links = append(storage.Links, ign.Link{
			Node: l.convert(), LinkEmbedded1: ign.LinkEmbedded1{Target: &l.Target, Hard: unlessZero(l.Hard)},
		})
	}
	return storage
}

// units returns the units in reverse order, like files. An earlier unit of the same name adds only its drop-ins.
func (c *config2) units() []ign.Unit {
	var units []ign.Unit
	position, taken := map[string]int{}, map[[2]string]bool{}
	for _, u := range slices.Backward(c.Systemd.Units) {
		i, earlier := position[u.Name]
		if !earlier {
			i, position[u.Name] = len(units), len(units)
			units = append(units, ign.Unit{
				Name: u.Name, Contents: unlessZero(u.Contents), Mask: unlessZero(u.Mask), Enabled: u.Enabled,
			})
			if u.Enabled == nil {
				units[i].Enabled = unlessZero(u.Enable)
			}
		}
		for _, d := range u.Dropins {
			if key := [2]string{u.Name, d.Name}; !earlier || !taken[key] {
				taken[key] = true
				units[i].Dropins = append(units[i].Dropins, ign.Dropin{Name: d.Name, Contents: unlessZero(d.Contents)})
			}
		}
	}
	return units
}

func (f file2) convert() ign.File {
	file := ign.File{Node: f.node2.convert(), FileEmbedded1: ign.FileEmbedded1{Mode: f.Mode}}
	file.Overwrite = ptr.To(ptr.Deref(f.Overwrite, true) && !f.Append)
	if f.Append {
		file.Append = []ign.Resource{f.Contents.convert()}
	} else {
		file.Contents = f.Contents.convert()
	}
	return file
}

func (n node2) convert() ign.Node {
	return ign.Node{
		Path:      path.Clean(n.Path),
		Overwrite: n.Overwrite,
		User:      ign.NodeUser{ID: n.User.ID, Name: unlessZero(n.User.Name)},
		Group:     ign.NodeGroup{ID: n.Group.ID, Name: unlessZero(n.Group.Name)},
	}
}

func (r resource2) convert() ign.Resource {
	return ign.Resource{Source: &r.Source, Compression: unlessZero(r.Compression), Verification: r.Verification}
}

func unlessZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
