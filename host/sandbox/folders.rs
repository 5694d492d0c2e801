//! Granted folders.
//!
//! wasmtime-wasi keeps every path inside its folder and read-only folders unchanged. The functions
//! here stand in front of it for what it lacks: the `disk` limit, a bound on open files, and no
//! symbolic links or special files.

use std::collections::HashMap;
use std::fs::File;
use std::sync::{Arc, Weak};

use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, DescriptorType, DirectoryEntryStream, ErrorCode, HostDescriptor, OpenFlags,
    PathFlags,
};
use wasmtime_wasi::p2::{DynOutputStream, FsError, FsResult, ReaddirIterator};
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

use super::access::Access;
use super::call::Denial;
use super::cell::State;
use super::failure::{Failure, FailureKind};
use super::meter::{Meter, MeteredStream};

/// The version that wasmtime-wasi links; it serves every other 0.2 too.
const INTERFACE: &str = "wasi:filesystem/types@0.2.12";
const MOST_OPEN_FILES: usize = 128;
/// The host reads a listing whole and holds it while it is open.
const MOST_OPEN_LISTINGS: usize = 64;
const MOST_LISTED_ENTRIES: usize = 500_000;
/// What a new file, folder or hard link counts against `disk`.
const ENTRY_BYTES: u64 = 4096;

type Fd = Resource<Descriptor>;

pub fn mount(access: &Access, builder: &mut WasiCtxBuilder) -> Result<(), Failure> {
    if let Some(directory) = access.working_directory {
        builder.initial_cwd(directory);
    }
    for mount in &access.mounts {
        let perms = if mount.write { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
        builder.preopened_dir(&mount.host, &mount.guest, perms).map_err(|error| {
            tracing::warn!("{}: cannot open {}: {error}", access.plugin, mount.host.display());
            Failure::new(
                FailureKind::Trap,
                format!("The plugin's folder {} cannot be opened: {error}", mount.guest),
            )
        })?;
    }
    Ok(())
}

/// An instance's use of its folders.
#[derive(Default)]
pub struct Disk {
    limit: u64,
    meter: Option<Arc<Meter>>,
    /// A stream keeps its file open after the descriptor is gone, so the files themselves count.
    open: Vec<Weak<File>>,
    /// The length of each listing, by its place in the table.
    listings: HashMap<u32, usize>,
}

impl Disk {
    pub fn begin(&mut self, limit: u64) {
        self.limit = limit;
        if let Some(meter) = &self.meter {
            meter.reset(limit);
        }
    }

    fn meter(&mut self) -> &Arc<Meter> {
        self.meter.get_or_insert_with(|| Arc::new(Meter::new(self.limit)))
    }
}

#[cfg(unix)]
fn count_entries(folder: &File, most: usize) -> usize {
    use rustix::fs::{Dir, Mode, OFlags, openat};
    // A folder may have been opened only as a path, which cannot be read.
    let opened = openat(folder, ".", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
    opened.and_then(Dir::new).map_or(0, |entries| entries.take(most).count())
}

#[cfg(not(unix))]
fn count_entries(_: &File, _: usize) -> usize {
    0
}

fn again(fd: &Fd) -> Fd {
    Resource::new_borrow(fd.rep())
}

impl State {
    fn charge(&mut self, bytes: u64) -> FsResult<()> {
        self.disk.meter().charge(bytes).map_err(FsError::trap)
    }

    fn refuse<T>(&self, what: String, remedy: Option<&str>) -> FsResult<T> {
        self.call.deny(&self.access.plugin, Denial { what, remedy: remedy.map(Into::into) });
        Err(ErrorCode::NotPermitted.into())
    }

    fn check_writable(&self, folder: &Fd, path: &str) -> FsResult<()> {
        match self.table.get(folder)? {
            Descriptor::Dir(dir) if dir.perms.write_not_permitted() => self.refuse(
                format!("writing `{path}` in a read-only folder"),
                // All that a script without grants has is the read-only copy of itself.
                Some(if self.access.only_own_files { "--data" } else { "--dir FOLDER --write" }),
            ),
            _ => Ok(()),
        }
    }

    /// How far past the end of a file `offset` lies.
    fn gap(&self, fd: &Fd, offset: u64) -> FsResult<u64> {
        match self.table.get(fd)? {
            Descriptor::File(file) if !file.perms.write_not_permitted() => {
                Ok(offset.saturating_sub(file.file.metadata()?.len()))
            }
            _ => Ok(0),
        }
    }

    async fn type_at(
        &mut self,
        folder: &Fd,
        flags: PathFlags,
        path: &str,
    ) -> Option<DescriptorType> {
        Some(self.filesystem().stat_at(again(folder), flags, path.to_owned()).await.ok()?.type_)
    }

    /// A link that is moved or copied points somewhere new, for every program that follows it.
    async fn check_not_link(&mut self, folder: &Fd, path: &str) -> FsResult<()> {
        match self.type_at(folder, PathFlags::empty(), path.trim_end_matches('/')).await {
            Some(DescriptorType::SymbolicLink) => {
                self.refuse(format!("moving the symbolic link `{path}`"), None)
            }
            _ => Ok(()),
        }
    }

    fn metered(
        &mut self,
        stream: Resource<DynOutputStream>,
        gap: u64,
    ) -> FsResult<Resource<DynOutputStream>> {
        let stream = MeteredStream {
            file: self.table.delete(stream)?,
            meter: self.disk.meter().clone(),
            gap,
        };
        Ok(self.table.push::<DynOutputStream>(Box::new(stream))?)
    }

    async fn open_at(
        &mut self,
        folder: Fd,
        follow: PathFlags,
        path: String,
        how: OpenFlags,
        mode: DescriptorFlags,
    ) -> FsResult<Fd> {
        self.disk.open.retain(|file| file.strong_count() > 0);
        if self.disk.open.len() >= MOST_OPEN_FILES {
            return self.refuse(format!("more than {MOST_OPEN_FILES} open files"), None);
        }
        if how.contains(OpenFlags::CREATE)
            || how.contains(OpenFlags::TRUNCATE)
            || mode.contains(DescriptorFlags::WRITE)
        {
            self.check_writable(&folder, &path)?;
        }
        if !self.access.only_own_files {
            match self.type_at(&folder, follow, &path).await {
                None if how.contains(OpenFlags::CREATE) => self.charge(ENTRY_BYTES)?,
                None
                | Some(
                    DescriptorType::RegularFile
                    | DescriptorType::Directory
                    | DescriptorType::SymbolicLink,
                ) => {}
                // Opening a pipe can block a thread for good, and a device is not a file's content.
                Some(_) => return self.refuse(format!("opening the special file `{path}`"), None),
            }
        }
        let opened = match self.filesystem().open_at(folder, follow, path.clone(), how, mode).await
        {
            Err(error) if matches!(error.downcast_ref(), Some(ErrorCode::NotPermitted)) => {
                return self
                    .refuse(format!("opening `{path}`, which leads out of its folder"), None);
            }
            opened => opened?,
        };
        self.disk.open.push(match self.table.get(&opened)? {
            Descriptor::File(file) => Arc::downgrade(&file.file),
            Descriptor::Dir(dir) => Arc::downgrade(&dir.dir),
        });
        Ok(opened)
    }

    async fn read_directory(&mut self, folder: Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        let (table, listings) = (&mut self.table, &mut self.disk.listings);
        listings.retain(|at, _| table.get_any_mut(*at).is_ok_and(|it| it.is::<ReaddirIterator>()));
        if listings.len() >= MOST_OPEN_LISTINGS {
            return self
                .refuse(format!("more than {MOST_OPEN_LISTINGS} open folder listings"), None);
        }
        let room = MOST_LISTED_ENTRIES - listings.values().sum::<usize>();
        let length = match table.get(&folder)? {
            Descriptor::Dir(dir) if !self.access.only_own_files => {
                let dir = dir.dir.clone();
                wasmtime_wasi::runtime::spawn_blocking(move || count_entries(&dir, room + 1)).await
            }
            _ => 0,
        };
        if length > room {
            return self
                .refuse(format!("listing more than {MOST_LISTED_ENTRIES} entries at once"), None);
        }
        let listing = self.filesystem().read_directory(folder).await?;
        self.disk.listings.insert(listing.rep(), length);
        Ok(listing)
    }

    async fn write(&mut self, fd: Fd, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        self.charge(self.gap(&fd, offset)?.saturating_add(bytes.len() as u64))?;
        self.filesystem().write(fd, bytes, offset).await
    }

    async fn write_via_stream(
        &mut self,
        fd: Fd,
        offset: u64,
    ) -> FsResult<Resource<DynOutputStream>> {
        let gap = self.gap(&fd, offset)?;
        let stream = self.filesystem().write_via_stream(fd, offset)?;
        self.metered(stream, gap)
    }

    async fn append_via_stream(&mut self, fd: Fd) -> FsResult<Resource<DynOutputStream>> {
        let stream = self.filesystem().append_via_stream(fd)?;
        self.metered(stream, 0)
    }

    async fn set_size(&mut self, fd: Fd, size: u64) -> FsResult<()> {
        self.charge(self.gap(&fd, size)?)?;
        self.filesystem().set_size(fd, size).await
    }

    async fn create_directory_at(&mut self, folder: Fd, path: String) -> FsResult<()> {
        if self.type_at(&folder, PathFlags::empty(), &path).await.is_some() {
            return Err(ErrorCode::Exist.into());
        }
        self.check_writable(&folder, &path)?;
        self.charge(ENTRY_BYTES)?;
        self.filesystem().create_directory_at(folder, path).await
    }

    async fn link_at(
        &mut self,
        from: Fd,
        follow: PathFlags,
        old: String,
        to: Fd,
        new: String,
    ) -> FsResult<()> {
        self.check_writable(&from, &old)?;
        self.check_writable(&to, &new)?;
        self.check_not_link(&from, &old).await?;
        self.charge(ENTRY_BYTES)?;
        self.filesystem().link_at(from, follow, old, to, new).await
    }

    async fn rename_at(&mut self, from: Fd, old: String, to: Fd, new: String) -> FsResult<()> {
        self.check_writable(&from, &old)?;
        self.check_writable(&to, &new)?;
        self.check_not_link(&from, &old).await?;
        self.filesystem().rename_at(from, old, to, new).await
    }

    async fn unlink_file_at(&mut self, folder: Fd, path: String) -> FsResult<()> {
        self.check_writable(&folder, &path)?;
        self.filesystem().unlink_file_at(folder, path).await
    }

    async fn remove_directory_at(&mut self, folder: Fd, path: String) -> FsResult<()> {
        self.check_writable(&folder, &path)?;
        self.filesystem().remove_directory_at(folder, path).await
    }

    async fn symlink_at(&mut self, _folder: Fd, _target: String, link: String) -> FsResult<()> {
        self.refuse(format!("making the symbolic link `{link}`"), None)
    }
}

pub fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    let mut interface = linker.instance(INTERFACE)?;
    macro_rules! stand_in {
        ($($method:ident($($argument:ident),*);)*) => {$(
            let name = format!("[method]descriptor.{}", stringify!($method).replace('_', "-"));
            interface.func_wrap_async(&name, |mut store: StoreContextMut<State>, ($($argument,)*)| {
                Box::new(async move {
                    Ok((match store.data_mut().$method($($argument),*).await {
                        Ok(value) => Ok(value),
                        Err(error) => Err(error.downcast()?),
                    },))
                })
            })?;
        )*};
    }
    stand_in! {
        open_at(folder, follow, path, how, mode);
        read_directory(folder);
        write(fd, bytes, offset);
        write_via_stream(fd, offset);
        append_via_stream(fd);
        set_size(fd, size);
        create_directory_at(folder, path);
        link_at(from, follow, old, to, new);
        rename_at(from, old, to, new);
        unlink_file_at(folder, path);
        remove_directory_at(folder, path);
        symlink_at(folder, target, link);
    }
    Ok(())
}
