//! Unowned windows on pixel memory. All pointer arithmetic on images is here.
//!
//! Coordinates are always those of the whole image. A view may hold only a strip of it; its origin is then
//! where pixel (0, 0) would be, so that code for one region need not know how the work was cut.

use std::marker::PhantomData;
use std::ops::Range;

use super::{Element, Format, Pitch, Region, Shape};

/// Where an address points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Host,
    /// Host memory that a GPU copies without staging.
    Pinned,
    Device,
}

/// Addresses and geometry, with no claim on the memory.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub origin: usize,
    pub memory: Memory,
    /// Of the whole image.
    pub format: Format,
    pub pitch: Pitch,
}

impl Grid {
    /// The address of a pixel's first value in `plane`.
    #[inline]
    pub fn address(&self, image: usize, plane: usize, row: isize, column: usize) -> usize {
        self.origin
            .wrapping_add(image.wrapping_mul(self.pitch.image))
            .wrapping_add(plane * self.pitch.plane)
            .wrapping_add((row as usize).wrapping_mul(self.pitch.row))
            .wrapping_add(column * self.format.pixel_bytes())
    }

    /// The largest power of two, up to 16, that divides the address of every row.
    pub fn alignment(&self) -> usize {
        let shape = self.format.shape;
        let steps = [
            (shape.height, self.pitch.row),
            (shape.planes(), self.pitch.plane),
            (shape.batch, self.pitch.image),
        ];
        let bits = steps
            .iter()
            .filter(|(count, _)| *count > 1)
            .fold(self.origin | 16, |bits, (_, step)| bits | step);
        1 << bits.trailing_zeros()
    }

    /// Whether these columns of each row end where those of the next row start.
    #[inline]
    pub fn rows_follow_on(&self, columns: &Range<usize>) -> bool {
        self.pitch.row == columns.len() * self.format.pixel_bytes()
            && columns.len() == self.format.shape.width
    }

    /// The inverse of `placed`: some rows as an image of their own.
    fn strip(self, images: &Range<usize>, first_row: isize, height: usize) -> Self {
        let shape = Shape { batch: images.len(), height, ..self.format.shape };
        Self {
            origin: self.address(images.start, 0, first_row, 0),
            format: Format { shape, ..self.format },
            ..self
        }
    }

    /// `depth` images, `step` apart from `first` on, as the rows of an image for each of their rows.
    fn on_its_side(self, first: usize, step: usize, depth: usize) -> Self {
        let shape = Shape { batch: self.format.shape.height, height: depth, ..self.format.shape };
        Self {
            origin: self.address(first, 0, 0, 0),
            format: Format { shape, ..self.format },
            pitch: Pitch { image: self.pitch.row, row: self.pitch.image.wrapping_mul(step), ..self.pitch },
            ..self
        }
    }

    /// Relabels a buffer of strips as the part of a `whole` image that starts at `image` and `row`.
    fn placed(self, whole: Format, image: usize, row: isize) -> Self {
        let offset = self.address(image, 0, row, 0).wrapping_sub(self.origin);
        Self { origin: self.origin.wrapping_sub(offset), format: whole, ..self }
    }
}

fn inside<T: PartialOrd>(inner: &Range<T>, outer: &Range<T>) -> bool {
    outer.start <= inner.start && inner.start <= inner.end && inner.end <= outer.end
}

/// From the first to the last of some `slices` that lie `step` images apart.
fn images_of(first: usize, step: usize, slices: &Range<usize>) -> Range<usize> {
    assert!(step > 0 && !slices.is_empty());
    first + slices.start * step..first + (slices.end - 1) * step + 1
}

/// Whole rows of an image, to read.
#[derive(Clone, Debug)]
pub struct Source<'a> {
    grid: Grid,
    images: Range<usize>,
    rows: Range<isize>,
    memory: PhantomData<&'a [u8]>,
}

impl<'a> Source<'a> {
    /// # Safety
    /// Every row of `grid` must be readable, and written by nobody else, for `'a`.
    pub(super) unsafe fn whole(grid: Grid) -> Self {
        let shape = grid.format.shape;
        Self { grid, images: 0..shape.batch, rows: 0..shape.height as isize, memory: PhantomData }
    }

    /// Takes these pixels as the part of a `whole` image that starts at `image` and `row`.
    pub fn placed(self, whole: Format, image: usize, row: isize) -> Self {
        assert!(
            self.images.start == 0 && self.rows.start == 0 && self.format().row_bytes() == whole.row_bytes()
        );
        assert!(self.format().shape.planes() == whole.shape.planes());
        let (images, rows) = (image..image + self.images.end, row..row + self.rows.end);
        Self { grid: self.grid.placed(whole, image, row), images, rows, ..self }
    }

    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// Of the whole image.
    pub fn format(&self) -> Format {
        self.grid.format
    }

    /// Some of the held rows as an image of their own.
    pub fn strip(&self, images: Range<usize>, rows: Range<isize>) -> Self {
        assert!(inside(&images, &self.images) && inside(&rows, &self.rows));
        let grid = self.grid.strip(&images, rows.start, rows.len());
        Self { grid, images: 0..images.len(), rows: 0..rows.len() as isize, memory: PhantomData }
    }

    /// Some held `slices` of one volume, with y and z exchanged: see [`Grid::on_its_side`].
    pub fn on_its_side(&self, first: usize, step: usize, depth: usize, slices: Range<usize>) -> Self {
        assert!(inside(&images_of(first, step, &slices), &self.images) && self.rows.start >= 0);
        Self {
            grid: self.grid.on_its_side(first, step, depth),
            images: self.rows.start as usize..self.rows.end as usize,
            rows: slices.start as isize..slices.end as isize,
            memory: PhantomData,
        }
    }

    /// The images that are in memory.
    pub fn held_images(&self) -> Range<usize> {
        self.images.clone()
    }

    /// The rows that are in memory. Only a strip for a wrapping border reaches past the image's edges.
    pub fn held_rows(&self) -> Range<isize> {
        self.rows.clone()
    }

    /// One whole row of one plane in host memory, as bytes.
    #[inline]
    pub fn row_bytes(&self, image: usize, plane: usize, row: isize) -> &'a [u8] {
        let format = &self.grid.format;
        assert!(self.grid.memory != Memory::Device);
        assert!(self.images.contains(&image) && plane < format.shape.planes() && self.rows.contains(&row));
        let start = self.grid.address(image, plane, row, 0) as *const u8;
        // SAFETY: the row is held and on the host, and `whole`'s caller vouched for held rows.
        unsafe { std::slice::from_raw_parts(start, format.row_bytes()) }
    }

    /// Several whole rows of one plane in host memory, if there are no gaps between them.
    pub fn joined_rows(&self, image: usize, plane: usize, rows: Range<isize>) -> Option<&'a [u8]> {
        assert!(inside(&rows, &self.rows));
        let length = self.row_bytes(image, plane, rows.start).len();
        let start = self.grid.address(image, plane, rows.start, 0) as *const u8;
        // SAFETY: as in `row_bytes`, for rows that are all held and that follow each other directly.
        (rows.len() == 1 || self.grid.pitch.row == length)
            .then(|| unsafe { std::slice::from_raw_parts(start, rows.len() * length) })
    }

    /// One whole row of one plane in host memory.
    #[inline]
    pub fn row<T: Element>(&self, image: usize, plane: usize, row: isize) -> &'a [T] {
        bytemuck::cast_slice(self.row_bytes(image, plane, row))
    }
}

/// A region of an image, to write.
#[derive(Debug)]
pub struct Target<'a> {
    grid: Grid,
    region: Region,
    memory: PhantomData<&'a mut [u8]>,
}

impl<'a> Target<'a> {
    /// # Safety
    /// The rows of `grid` must be distinct, writable, and used by nobody else, for `'a`.
    pub(super) unsafe fn whole(grid: Grid) -> Self {
        Self { grid, region: Region::whole(grid.format.shape), memory: PhantomData }
    }

    /// Takes these pixels as the part of a `whole` image that starts at `image` and `row`.
    pub fn placed(self, whole: Format, image: usize, row: usize) -> Self {
        let Region { images, rows, columns } = self.region;
        assert!(images.start == 0 && rows.start == 0 && self.grid.format.row_bytes() == whole.row_bytes());
        assert!(self.grid.format.shape.planes() == whole.shape.planes());
        let region = Region { images: image..image + images.end, rows: row..row + rows.end, columns };
        Self { grid: self.grid.placed(whole, image, row as isize), region, memory: PhantomData }
    }

    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// Of the whole image.
    pub fn format(&self) -> Format {
        self.grid.format
    }

    pub fn region(&self) -> &Region {
        &self.region
    }

    /// A smaller region of the same image.
    pub fn part(&mut self, region: Region) -> Target<'_> {
        let own = &self.region;
        assert!(inside(&region.images, &own.images) && inside(&region.rows, &own.rows));
        assert!(inside(&region.columns, &own.columns));
        Target { grid: self.grid, region, memory: PhantomData }
    }

    /// Some whole rows of the region as an image of their own.
    pub fn strip(&mut self, images: Range<usize>, rows: Range<usize>) -> Target<'_> {
        let Target { grid, region, .. } =
            self.part(Region { images, rows, columns: 0..self.format().shape.width });
        let grid = grid.strip(&region.images, region.rows.start as isize, region.rows.len());
        Target { grid, region: Region::whole(grid.format.shape), memory: PhantomData }
    }

    /// Disjoint parts for several threads: see [`Region::tiles`].
    pub fn tiles(&mut self, pixels: usize, halo: usize) -> Vec<Target<'_>> {
        let regions = self.region.tiles(pixels, halo).into_iter();
        regions.map(|region| Target { grid: self.grid, region, memory: PhantomData }).collect()
    }

    /// The same, cut between rows before it is cut between images.
    pub fn tiles_through_images(&mut self, pixels: usize, halo: usize) -> Vec<Target<'_>> {
        let regions =
            self.region.on_its_side().tiles(pixels, halo).into_iter().map(|tile| tile.on_its_side());
        regions.map(|region| Target { grid: self.grid, region, memory: PhantomData }).collect()
    }

    /// Some `slices` of one volume in the region, with y and z exchanged: see [`Grid::on_its_side`].
    pub fn on_its_side(
        &mut self,
        first: usize,
        step: usize,
        depth: usize,
        slices: Range<usize>,
    ) -> Target<'_> {
        assert!(inside(&images_of(first, step, &slices), &self.region.images));
        let region = Region { images: slices, ..self.region.clone() }.on_its_side();
        Target { grid: self.grid.on_its_side(first, step, depth), region, memory: PhantomData }
    }

    /// What has been written, to read back. The region must span whole rows.
    pub fn as_source(&self) -> Source<'_> {
        let Region { images, rows, columns } = self.region.clone();
        assert_eq!(columns, 0..self.format().shape.width);
        Source { grid: self.grid, images, rows: rows.start as isize..rows.end as isize, memory: PhantomData }
    }

    /// The region's columns of one row of one plane in host memory, as bytes.
    #[inline]
    pub fn row_bytes(&mut self, image: usize, plane: usize, row: usize) -> &mut [u8] {
        let (format, region) = (&self.grid.format, &self.region);
        assert!(self.grid.memory != Memory::Device);
        assert!(
            region.images.contains(&image) && plane < format.shape.planes() && region.rows.contains(&row)
        );
        let start = self.grid.address(image, plane, row as isize, region.columns.start) as *mut u8;
        // SAFETY: the pixels are on the host and in this region, which no other live target overlaps.
        unsafe { std::slice::from_raw_parts_mut(start, region.columns.len() * format.pixel_bytes()) }
    }

    /// [`Self::row_bytes`] of `N` rows from the `first` on.
    #[inline]
    pub fn rows_bytes<const N: usize>(&mut self, image: usize, plane: usize, first: usize) -> [&mut [u8]; N] {
        std::array::from_fn(|number| {
            let bytes = self.row_bytes(image, plane, first + number);
            // SAFETY: a target's rows are distinct, and all stay borrowed from it.
            unsafe { std::slice::from_raw_parts_mut(bytes.as_mut_ptr(), bytes.len()) }
        })
    }

    /// [`Self::row_bytes`] of the first `N` planes at once, over one row or over rows that follow on.
    /// Planes that the image lacks are empty.
    #[inline]
    pub fn planes_bytes<const N: usize>(&mut self, image: usize, rows: Range<usize>) -> [&mut [u8]; N] {
        let (grid, region) = (&self.grid, &self.region);
        assert!(
            grid.memory != Memory::Device && region.images.contains(&image) && inside(&rows, &region.rows)
        );
        assert!(rows.len() == 1 || grid.rows_follow_on(&region.columns));
        let bytes = rows.len() * region.columns.len() * grid.format.pixel_bytes();
        std::array::from_fn(|plane| {
            if plane >= grid.format.shape.planes() {
                return &mut [][..];
            }
            let start = grid.address(image, plane, rows.start as isize, region.columns.start) as *mut u8;
            // SAFETY: as in `row_bytes`. The rows have no gaps, and those of different planes are distinct.
            unsafe { std::slice::from_raw_parts_mut(start, bytes) }
        })
    }

    /// The region's columns of one row of one plane in host memory.
    #[inline]
    pub fn row<T: Element>(&mut self, image: usize, plane: usize, row: usize) -> &mut [T] {
        bytemuck::cast_slice_mut(self.row_bytes(image, plane, row))
    }
}
