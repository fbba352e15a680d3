<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x3" complete_nodeset="0x3" allowed_cpuset="0x3" allowed_nodeset="0x3">
    <info name="Purpose" value="Four Gaudis on two sockets, and two accelerators of an unknown make"/>
    <object type="Package" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1">
      <object type="NUMANode" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[10-11]">
        <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[11-11]" pci_busid="0000:10:00.0" pci_type="0604 [1000:c010] [0000:0000] 00">
          <object type="PCIDev" pci_busid="0000:11:00.0" pci_type="1200 [1da3:1020] [0000:0000] 00"/>
          <object type="PCIDev" pci_busid="0000:11:01.0" pci_type="1200 [1da3:1020] [0000:0000] 00"/>
          <object type="PCIDev" pci_busid="0000:11:02.0" pci_type="0207 [15b3:1021] [0000:0000] 00">
            <object type="OSDev" name="ib0" osdev_type="2"/>
            <object type="OSDev" name="mlx5_0" osdev_type="3"/>
          </object>
          <object type="PCIDev" pci_busid="0000:11:03.0" pci_type="0207 [15b3:1021] [0000:0000] 00">
            <object type="OSDev" name="ib1" osdev_type="2"/>
            <object type="OSDev" name="mlx5_1" osdev_type="3"/>
          </object>
        </object>
      </object>
    </object>
    <object type="Package" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2">
      <object type="NUMANode" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2"/>
      <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2"/>
      <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[a0-a2]">
        <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[a1-a1]" pci_busid="0000:a0:00.0" pci_type="0604 [1000:c010] [0000:0000] 00">
          <object type="PCIDev" pci_busid="0000:a1:00.0" pci_type="1200 [1da3:1020] [0000:0000] 00"/>
          <object type="PCIDev" pci_busid="0000:a1:01.0" pci_type="0207 [15b3:1021] [0000:0000] 00">
            <object type="OSDev" name="ib2" osdev_type="2"/>
            <object type="OSDev" name="mlx5_2" osdev_type="3"/>
          </object>
        </object>
        <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[a2-a2]" pci_busid="0000:a0:01.0" pci_type="0604 [1000:c010] [0000:0000] 00">
          <object type="PCIDev" pci_busid="0000:a2:00.0" pci_type="1200 [1da3:1020] [0000:0000] 00"/>
          <object type="PCIDev" pci_busid="0000:a2:01.0" pci_type="0207 [15b3:1021] [0000:0000] 00">
            <object type="OSDev" name="ib3" osdev_type="2"/>
            <object type="OSDev" name="mlx5_3" osdev_type="3"/>
          </object>
        </object>
      </object>
      <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[b0-b0]">
        <object type="PCIDev" pci_busid="0000:b0:00.0" pci_type="1200 [abcd:0001] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="0000:b0:01.0" pci_type="1200 [abcd:0001] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="0000:b0:02.0" pci_type="0207 [15b3:1021] [0000:0000] 00">
          <object type="OSDev" name="ib4" osdev_type="2"/>
          <object type="OSDev" name="mlx5_4" osdev_type="3"/>
        </object>
        <object type="PCIDev" pci_busid="0000:b0:03.0" pci_type="0207 [15b3:1021] [0000:0000] 00">
          <object type="OSDev" name="ib5" osdev_type="2"/>
          <object type="OSDev" name="mlx5_5" osdev_type="3"/>
        </object>
      </object>
    </object>
  </object>
</topology>
