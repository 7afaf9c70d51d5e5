// An order for the tiles of a matrix in which those that are at work together lie close together.
#pragma once

// Tiles are numbered down a band of `band` rows, and then along it. x counts across and y down.
__device__ int2 tile_in_bands(unsigned number, unsigned down, unsigned across, unsigned band) {
    unsigned top = number / across / band * band, place = number - top * across, height = min(band, down - top);
    return make_int2(place / height, top + place % height);
}
