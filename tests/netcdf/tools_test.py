"""Holds topk against the netCDF library, xarray, h5py and NCO, in the current folder."""

import subprocess
import unittest
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import xarray as xr

OUTPUT = "out.nc"


def run(*words):
    done = subprocess.run(
        words, capture_output=True, text=True, errors="replace", check=False
    )
    assert done.returncode == 0, f"{words}: {done.stdout}{done.stderr}"
    return done.stderr


def topk(options, *inputs):
    Path(OUTPUT).unlink(missing_ok=True)
    return run("topk", "--device", "cpu", "-q", *options.split(), *inputs, OUTPUT)


def field(*shape):
    return (
        np.random.default_rng(1).permutation(np.prod(shape)).reshape(shape).astype("f4")
    )


def write_years(calendar="standard"):
    """Returns the files, each with its own packing, and their data as xarray joins it."""
    paths = [f"{year}.nc" for year in range(3)]
    for year, path in enumerate(paths):
        with netCDF4.Dataset(path, "w") as file:
            for name, length in {"time": None, "lat": 3, "lon": 4, "bnds": 2}.items():
                file.createDimension(name, length)
            time = file.createVariable("time", "i4", "time")
            time.setncatts({"units": "days since 2000-01-01", "calendar": calendar})
            time.bounds = "time_bnds"
            time[:] = 365 * year + np.arange(5)
            file.createVariable("time_bnds", "f8", ("time", "bnds"))[:] = 0
            file.createVariable("lat", "f4", "lat")[:] = [-10.1, 0, 10.1]
            file["lat"].units = "degrees_north"
            file.createVariable("lon", str, "lon")[:] = np.array(
                ["a", "é", "c", "d"], object
            )
            tas = file.createVariable(
                "tas", "i2", ("time", "lat", "lon"), zlib=True, fill_value=-9
            )
            tas.setncatts(
                {"scale_factor": 0.5**year, "add_offset": -1000.0, "units": "K"}
            )
            days = np.ma.array(field(15, 3, 4)[5 * year : 5 * year + 5])
            days[:, 1, 2] = np.ma.masked
            tas[:] = days
    return paths, xr.concat([xr.load_dataset(path).tas for path in paths], "time")


class Inputs(unittest.TestCase):
    def assert_reads_as(self, name, shown):
        topk(f"-d {name} --ragged -k {shown.shape[-1]} --outputs values", "in.nc")
        descending = -np.sort(-np.ma.filled(shown.astype("f8"), np.nan))
        with h5py.File(OUTPUT) as file:
            np.testing.assert_array_equal(file["values"], descending, name)

    def test_variables_read_as_netcdf_shows_them(self):
        with netCDF4.Dataset("in.nc", "w") as file:
            for name, length in {"time": None, "depth": 3}.items():
                file.createDimension(name, length)
            for kind in "i2", "u2", "i4", "u8", "f4", "f8":
                file.createVariable(kind, kind, ("time", "depth"))[0, :2] = [1, 2]
            file.createVariable("bytes", "i1", "depth")[:] = [-100, 5, 7]
            file.createVariable("depth", "f4", ("time", "depth"))[:2] = field(2, 3)
            file.createVariable("own", "f4", ("time", "depth"), fill_value=-1)[:2] = 4
            file.createVariable("no_fill", "f4", ("time", "depth"), fill_value=False)[
                0
            ] = 3
            file.createGroup("g").createVariable("long", "f4", "time")[:4] = 1
        with netCDF4.Dataset("in.nc") as file:
            for name, variable in file.variables.items():
                self.assert_reads_as(name, variable[:])

    def test_lzf_and_array_types_as_h5py_writes_them(self):
        x = field(40, 50) // 100
        with h5py.File("in.nc", "w") as file:
            file.create_dataset(
                "lzf", data=x, compression="lzf", shuffle=True, fletcher32=True
            )
            file.create_dataset(
                "mixed", data=x.astype("i4"), compression="lzf", scaleoffset=0
            )
            file.create_dataset("arrays", (40,), ("f4", (50,)), compression="lzf")[
                ...
            ] = x
        for name in "lzf", "mixed", "arrays":
            self.assert_reads_as(name, x)


class Results(unittest.TestCase):
    def test_xarray_shows_dates_and_places(self):
        for calendar in "standard", "noleap":
            paths, tas = write_years(calendar)
            topk("--axis time -k 2 --ragged --outputs values,coordinates", *paths)
            top = xr.load_dataset(OUTPUT).isel(k=0)
            xr.testing.assert_equal(top["values"], tas.max("time"))
            self.assertEqual(
                (top["values"].units, top.lat.units), ("K", "degrees_north")
            )
            sea = {"lat": [0, 2]}
            xr.testing.assert_equal(top.at_time[sea], tas[sea].idxmax("time"))
            self.assertTrue(calendar == "noleap" or top.at_time[1, 2].isnull())
            self.assertTrue(top.at_time.where(top["values"].notnull())[1, 2].isnull())
        topk("--axis lat,lon -k 1 --outputs coordinates", *paths)
        top = xr.load_dataset(OUTPUT).isel(k=0)
        xr.testing.assert_equal(top.at_lat, tas.max("lon").idxmax("lat"))
        xr.testing.assert_equal(top.at_lon, tas.max("lat").argmax("lon"))

    def test_netcdf_and_nco_amend_a_result(self):
        paths, tas = write_years()
        options = (
            "--axis time --ragged --outputs indices,values,count,entropy,coordinates"
        )
        topk(options, *paths)
        with netCDF4.Dataset(OUTPUT, "a") as file:
            file.title = "Hottest days"
            file.createVariable("weight", "f4", ("k", "lat"))[:] = 2
        run("ncatted", "-a", "units,values,o,c,kelvin", OUTPUT)
        run("ncrename", "-v", "count,days", OUTPUT)
        run("ncap2", "-A", "-v", "-s", "twice=2*values", OUTPUT, OUTPUT)
        run("ncks", "-O", "-d", "k,0", OUTPUT, "first.nc")
        top = xr.load_dataset("first.nc").isel(k=0)
        xr.testing.assert_equal(top.twice / top.weight, tas.max("time"))
        self.assertEqual((top.title, top["values"].units), ("Hottest days", "kelvin"))
        self.assertEqual((top.days[0, 0], top.days[1, 2]), (10, 0))
        amended = Path(OUTPUT).read_bytes()
        run("topk", "--resume", *options.split(), *paths, OUTPUT)
        self.assertEqual(Path(OUTPUT).read_bytes(), amended)

    def test_odd_names_of_dimensions(self):
        for name, shown in (
            (b"h\xf6he", "höhe"),
            (b"x" * 300, "x" * 255),
            (b"a\tb ", "dim_0"),
        ):
            with h5py.File("in.nc", "w") as file:
                file["logits"] = field(2, 3)
                for dimension, suffix in enumerate((b"", b"2")):
                    scale = file.create_dataset(
                        name + suffix, data=np.arange(2.0 + dimension)
                    )
                    scale.make_scale()
                    scale.attrs["units"] = np.bytes_(b"\xb5m")
                    file["logits"].dims[dimension].attach_scale(scale)
            topk("-k 1 --outputs indices,coordinates", "in.nc")
            run("ncks", "-O", OUTPUT, "copy.nc")
            for path in OUTPUT, "copy.nc":
                top = xr.load_dataset(path)
                self.assertEqual(
                    (top.indices.dims, top[shown].units), ((shown, "k"), "µm")
                )
                (at,) = (top[output] for output in top.data_vars if output != "indices")
                np.testing.assert_array_equal(at, top.indices)


if __name__ == "__main__":
    unittest.main()
